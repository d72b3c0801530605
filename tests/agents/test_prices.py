import json

import pytest

from supervisor.agents.events import Usage
from supervisor.agents.prices import Prices, read_prices
from supervisor.foundation.errors import ConfigError


@pytest.fixture
def file(tmp_path):
    return tmp_path / "prices.json"


def test_the_longest_part_of_a_models_name_gives_its_price():
    usage = Usage(1_000_000, 2_000_000, 3_000_000)
    assert Prices().estimate("us.anthropic.claude-haiku-4-5", usage) == pytest.approx(16.2)
    assert Prices().estimate("Claude-Haiku-5-5", usage) == pytest.approx(1.62)
    assert Prices().estimate("local", usage) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_users_names_come_before_the_built_in_ones(file, encoding):
    models = {"GPT": None, "gpt-6-sol": {"input": 1, "output": 2.5}, "free": {"input": 0, "output": 0}}
    file.write_text(json.dumps({"version": 1, "models": models}, indent=2), encoding, newline="\r\n")
    prices = read_prices(file)
    assert [prices.of(model) for model in ("gpt-6-luna", "gpt-6-sol", "opus")] == [None, (1, 1, 2.5), (5, 0.5, 25)]
    assert prices.estimate("free", Usage(5)) is None


def test_a_missing_or_empty_file_changes_nothing(file):
    assert read_prices(file) == Prices()
    file.write_text("\n")
    assert read_prices(file) == Prices()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('\n{"models": {\n"a": nul}}', ":3: not valid JSON"),
        ('{"models": {},\n\n}', ":1: not valid JSON.*comma"),
        ("[]", "must look like"),
        ("[" * 100_000, "must look like"),
        ('{"a": null}', "must look like"),
        ('{"version": 2}', "Upgrade Meerkat"),
        ('{"models": {"": null}}', "is empty"),
        ('{"models": {"a": 3}}', '"a" must look like'),
        ('{"models": {"a": {"input": 1, "cache": 1, "output": 1}}}', '"a" must look like'),
        *(
            (f'{{"models": {{"a": {{"input": 1, "output": {figure}}}}}}}', '"output" of "a"')
            for figure in ("-1", '"$5"', "NaN", "true", "null", "9" * 5000)
        ),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_file_is_refused_with_its_place(file, text, complaint):
    file.write_text(text)
    with pytest.raises(ConfigError, match=f"prices.json.*{complaint}"):
        read_prices(file)

import pytest
from hypothesis import given
from hypothesis import strategies as st

from supervisor.foundation.envfile import parse, with_value
from supervisor.foundation.errors import UsageError


def values(text):
    return {entry.key: entry.value for entry in parse(text).entries}


def test_the_grammar_is_taskctls():
    lines = {
        "\ufeffA=1": ("A", "1"),
        "  export  B = two words \r": ("B", "two words"),
        "C=1 # x": ("C", "1 # x"),
        "D=a=b": ("D", "a=b"),
        "E=\"'x' \"": ("E", "'x' "),
        'F="open': ("F", '"open'),
        "G='": ("G", "'"),
        'H="$HOME\\n"': ("H", "$HOME\\n"),
        "I=": ("I", ""),
        "exported=a\u2028b": ("exported", "a\u2028b"),
    }
    assert values("\n\n  # A=0\n".join(lines)) == dict(lines.values())


def test_a_line_without_a_key_is_reported_by_its_number():
    assert parse("A=1\n\nwords\n=2\n").malformed_lines == (3, 4)


def test_settings_behind_a_lone_carriage_return_are_reported_and_never_lost():
    assert parse("# why\rA=1\r").malformed_lines == (1,)
    assert with_value("A=1\rB=2\r", "A", "x") == "A=1\rB=2\r\nA=x\n"


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("# why\nA=1\nB=2\nA=3\n", "x", "# why\nA=x\nB=2\n"),
        ("export A=1\r\nB=2\r\n", "x y", "export A='x y'\r\nB=2\r\n"),
        ("# A=1\nB=2", "x", "# A=1\nB=2\nA=x\n"),
        ("A=1\n# why\nA=2\n", None, "# why\n"),
    ],
)
def test_an_edit_changes_only_its_key(before, value, after):
    assert with_value(before, "A", value) == after


@given(
    lines=st.lists(st.text("AB=#'\" \rx", max_size=6), max_size=5),
    value=st.text(" \t\x1c\x85\u2028'\"#=$\\é猫x", max_size=6),
)
def test_a_written_value_reads_back_and_the_others_stay(lines, value):
    text = "\n".join(lines)
    others = {key: value for key, value in values(text).items() if key != "A"}
    written = with_value(text, "A", value)
    assert values(written) == {**others, "A": value}
    assert values(with_value(written, "A", None)) == others


def test_a_value_cannot_add_a_line():
    with pytest.raises(UsageError, match="single line"):
        with_value("", "A", "1\nB=2")

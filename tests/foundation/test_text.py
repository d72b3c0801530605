import pytest

from loopstate.files import read_json_object
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.projects import read_projects
from supervisor.foundation.text import both_ends


def test_a_long_output_keeps_its_first_and_its_last_words():
    kept = both_ends("TypeError: no\n" + "    at frame\n" * 500 + "1 failing", 300)

    assert (kept[:13], kept[-9:], len(kept)) == ("TypeError: no", "1 failing", 300)


def test_json_that_is_nested_too_deeply_is_only_broken(tmp_path):
    (file := tmp_path / "projects.json").write_text("[" * 100_000)

    assert read_json_object(file) is None
    with pytest.raises(ConfigError, match="must look like"):
        read_projects(file)

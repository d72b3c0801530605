import json

import pytest

from supervisor.foundation.errors import ConfigError
from supervisor.foundation.projects import read_projects, save_project


@pytest.fixture
def file(tmp_path):
    return tmp_path / "projects.json"


def read(file, *entries):
    file.write_text(json.dumps({"projects": entries}))
    return read_projects(file)


def test_an_edit_keeps_unknown_keys_the_mode_and_a_symbolic_link(file, tmp_path):
    real = tmp_path / "dotfile"
    entries = [7, {"project": "a", "colour": "grün", "base_ref": "x"}, {"project": "b"}]
    real.write_text(json.dumps({"note": 1, "projects": entries}))
    real.chmod(0o664)
    file.symlink_to(real)
    save_project(file, "a", {"verify": ["make"], "base_ref": None})
    save_project(file, "b", None)
    save_project(file, "c", {})
    entries = [7, {"project": "a", "colour": "grün", "verify": ["make"]}, {"project": "c"}]
    assert json.loads(real.read_bytes()) == {"version": 1, "note": 1, "projects": entries}
    assert (file.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o664)


def test_the_first_entry_wins_and_run_dir_stands_in_for_a_null_path(file, folder):
    first = {"project": "a", "local_path": None, "run_dir": f" {folder} ", "verify": "make"}
    (project,) = read(file, "junk", {}, first, {"project": "a", "local_path": "/"}).values()
    assert (project.directory(), project.verify) == (folder, ("make",))
    assert project.is_at(folder)
    assert not project.is_at(folder / "gone")


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("", "PROJECT_DIR_REQUIRED"),
        ("plain", "PROJECT_DIR_NOT_ABSOLUTE"),
        ("~/gone", "PROJECT_DIR_MISSING"),
        ("/dev/null", "PROJECT_DIR_NOT_A_DIRECTORY"),
        (["/"], "PROJECT_MAP_UNREADABLE"),
    ],
)
def test_a_bad_folder_never_falls_through_and_holds_only_its_project(file, folder, path, code):
    good = {"project": "good", "run_dir": str(folder)}
    projects = read(file, {**good, "project": "bad", "local_path": path}, good)
    with pytest.raises(ConfigError, match="bad") as raised:
        projects["bad"].directory()
    assert (raised.value.code, projects["good"].directory()) == (code, folder)
    assert raised.value.remedy == (None if code == "PROJECT_MAP_UNREADABLE" else "meerkat project set bad --dir FOLDER")


@pytest.mark.parametrize(
    ("text", "said"),
    [('{\n"projects": [}', "json:2: "), ("[]", "must look like"), ('{"version": 2, "projects": []}', "Upgrade")],
)
def test_a_file_that_we_cannot_read_is_never_overwritten(file, text, said):
    file.write_text(text)
    with pytest.raises(ConfigError, match=said):
        save_project(file, "a", {})
    assert file.read_text() == text


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"tests": [7]}, "list of strings"),
        ({"tests": "../other"}, "leaves the repository"),
        ({"protect": ["ok", "!a/../../b"]}, "project set a --protect GLOB"),
        ({"protect": "./ci"}, "can match no file"),
        *(({"protect": each}, "not a pattern") for each in ("!", "a\\", "[z-a]", "# note", "a\nb")),
        *(({"check_retries": each}, "--check-retries N") for each in (-1, 6, True, "2", 1.5)),
    ],
)
def test_a_bad_pattern_or_number_of_retries_is_its_projects_fault(file, fields, said):
    good = {"project": "b", "tests": "/spec/", "protect": ["!.github/", ""], "check_retries": 0}
    bad, other = read(file, {"project": "a", **fields}, good).values()
    assert said in bad.fault
    assert (other.fault, other.tests, other.protect, other.check_retries) == (None, ("/spec/",), ("!.github/",), 0)

import pytest

from supervisor.evidence.outside import files


@pytest.mark.parametrize(
    ("path", "after", "is_gone"),
    [
        ("notes.md", {}, True),
        ("notes.md", {"other.md": "another"}, True),
        ("notes.md", {"renamed.md": "same"}, False),
        ("notes.md", {"moved/notes.md": "edited"}, False),
        ("src/.notes.md.swp", {}, False),
        ("notes.md~", {}, False),
    ],
)
def test_a_renamed_file_and_an_editors_own_are_not_gone(path, after, is_gone):
    assert files.not_renamed([path], {path: "same"}, after) == ([path] if is_gone else [])

from concurrent.futures import ThreadPoolExecutor

import pytest

from supervisor.foundation.brief import card_file, remove_brief, task_first, write_brief
from supervisor.foundation.errors import MeerkatError


def test_an_identifier_is_always_one_folder_name():
    for identifier, name in {" A-1 ": "A-1", "../x y": ".._x_y", "..": "_", "": "_", "猫": "_"}.items():
        assert str(card_file(identifier)) == f".meerkat/{name}/card.md"


def test_racing_writers_never_show_half_a_brief_or_leave_a_temp_file(folder):
    texts, path = [letter * 200_000 for letter in "abcd"], folder / card_file("A-1")

    def write_and_read(text):
        write_brief(folder, "A-1", text)
        return path.read_text() in texts

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_read, texts * 20))
    assert list(path.parent.iterdir()) == [path]


def test_an_unchanged_brief_is_not_written_again(folder):
    assert [write_brief(folder, "A-1", text) for text in "aab"] == [True, False, True]


def test_a_vanished_project_does_not_come_back_empty(folder):
    folder.rmdir()
    with pytest.raises(MeerkatError, match="Cannot write the brief"):
        write_brief(folder, "A-1", "text")
    assert not folder.exists()


def test_removing_a_brief_keeps_the_agents_notes(folder):
    for card in ("A-1", "A-2"):
        write_brief(folder, card, "text")
    (folder / ".meerkat/A-1/plan.md").touch()
    for card in ("A-1", "A-2"):
        remove_brief(folder, card)
    assert sorted(path.name for path in folder.rglob("*")) == [".meerkat", "A-1", "plan.md"]


def test_the_task_comes_before_the_boards_fields():
    body = "\n## Background\n\nDo it.\n---\nid: not a field\n"
    brief = task_first(f"---\nid: A-1\nstatus: todo\ntitle: >\n  Long: one\nlabels:\n- ui\n---\n{body}")

    fields = "\n## Board fields\n\n```yaml\nstatus: todo\nlabels:\n- ui\n```\n"
    assert brief == f"---\nid: A-1\ntitle: >\n  Long: one\n---\n{body}{fields}"
    assert [task_first(text) for text in (brief, body, "")] == [brief, body, ""]

import subprocess

from supervisor.web import diffs
from tests.support.repositories import make_repository


def test_a_real_patch_is_split_into_files_with_line_numbers(tmp_path):
    repo = make_repository(tmp_path / "shop")

    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=repo, check=True, capture_output=True, text=True).stdout

    (repo / "old name").write_text("same\n" * 9)
    (repo / "a b/c").parent.mkdir()
    (repo / "a b/c").write_text("one\n-- two\nthree\n")
    git("add", ".")
    before = git("write-tree").strip()
    (repo / "old name").rename(repo / "new name")
    (repo / "a b/c").write_text("one\n++ two\ndiff --git a/x b/x\nthree\n")
    (repo / "picture").write_bytes(b"\0\1")
    git("add", ".")

    changed, renamed, binary = diffs.parse(git("diff", "--cached", before)).files

    assert (changed.path, changed.added, changed.removed) == ("a b/c", 2, 1)
    assert [line[:3] for line in changed.lines(1)] == [
        *[("same", 1, 1), ("removed", 2, None)],
        *[("added", None, 2), ("added", None, 3), ("same", 3, 4)],
    ]
    assert (renamed.path, renamed.change, renamed.length) == ("old name → new name", "renamed", 0)
    assert (binary.path, binary.change, binary.length) == ("picture", "added", 0)


def test_a_page_gets_only_so_many_files_lines_and_characters():
    hunk = "@@ -0,0 +1,100 @@\n" + f"+{'x' * 2000}\n" + "+y\n" * 99
    diff = diffs.parse("".join(f"diff --git a/{number} b/{number}\n{hunk}" for number in range(400)))

    assert (len(diff.files), diff.is_cut) == (diffs.MAX_FILES, True)
    assert 0 < sum(file.length for file in diff.files if file.is_open) <= diffs.OPEN_LINES
    assert diff.files[0].lines(1)[0].text.endswith("x … and 1,001 more characters")

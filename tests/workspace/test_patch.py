import os

import pytest

from supervisor.workspace.git import WorkspaceError
from supervisor.workspace.patch import PIECE_BYTES, Line, LineKind, Status, parse_patch, scan_patch
from tests.support.repositories import commit_files, git, make_repository, write_files

pytestmark = pytest.mark.anyio
ADDED, REMOVED, SAME = LineKind.ADDED, LineKind.REMOVED, LineKind.SAME
NUMBERS = "".join(f"{number}\n" for number in range(1, 31))
NAMES = ["a b/c d", "x b/x", 'say "hi"', "back\\slash", "tab\tand\nnewline", "naïve 仓库", 'é"', "ends in a space "]


async def pieces(root, start="HEAD~", tip="HEAD"):
    found = []
    await scan_patch(root, start, tip, found.append)
    return tuple(found)


async def committed(root):
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--message", "Change")
    return await pieces(root)


async def test_lines_are_numbered_in_each_hunk(root):
    commit_files(root, {"f": NUMBERS})
    write_files(root, {"f": NUMBERS.replace("\n2\n", "\ntwo\nmore\n").replace("\n29\n", "\n")})

    (file,) = await committed(root)

    assert (file.old_path, file.new_path, file.status, file.is_mode_changed) == ("f", "f", Status.MODIFIED, False)
    assert [(hunk.old_start, hunk.new_start) for hunk in file.hunks] == [(2, 2), (29, 29)]
    assert list(file.lines(ADDED)) == [Line(ADDED, None, 2, "two"), Line(ADDED, None, 3, "more")]
    assert list(file.lines(REMOVED)) == [Line(REMOVED, 2, None, "2"), Line(REMOVED, 29, None, "29")]
    (with_context,) = parse_patch(git(root, "diff", "HEAD~")).files
    assert list(with_context.lines())[-1] == Line(SAME, 30, 30, "30")


@pytest.mark.parametrize("name", NAMES)
async def test_any_name_survives_being_added_renamed_and_deleted(root, name):
    write_files(root, {name: NUMBERS})
    (added,) = await committed(root)
    assert parse_patch(git(root, "-c", "core.quotePath=true", "diff", "HEAD~")).files == (added,)
    (root / name).rename(root / f"{name}2")
    (renamed,) = await committed(root)
    (root / f"{name}2").unlink()
    (deleted,) = await committed(root)

    assert [(file.status, file.old_path, file.new_path, file.path) for file in (added, renamed, deleted)] == [
        (Status.ADDED, None, name, name),
        (Status.RENAMED, name, f"{name}2", f"{name}2"),
        (Status.DELETED, f"{name}2", None, f"{name}2"),
    ]


async def test_changes_without_lines_are_listed(root):
    (root / "README.md").chmod(0o755)
    (root / "empty").touch()
    (root / "picture").write_bytes(b"\0\1")

    files = await committed(root)

    assert [(file.path, file.old_mode, file.new_mode, file.is_binary, file.hunks) for file in files] == [
        ("README.md", "100644", "100755", False, ()),
        ("empty", None, "100644", False, ()),
        ("picture", None, "100644", True, ()),
    ]
    assert [file.is_mode_changed for file in files] == [True, False, False]


async def test_a_file_that_becomes_a_link_is_deleted_and_added(root):
    (root / "README.md").unlink()
    os.symlink("elsewhere", root / "README.md")

    assert [(file.status, file.new_mode) for file in await committed(root)] == [("deleted", None), ("added", "120000")]


async def test_a_missing_last_newline_is_no_line(root):
    commit_files(root, {"f": "one"})
    write_files(root, {"f": "one\ntwo"})

    (file,) = await committed(root)

    assert list(file.lines()) == [
        Line(REMOVED, 1, None, "one"),
        Line(ADDED, None, 1, "one"),
        Line(ADDED, None, 2, "two"),
    ]


async def test_content_that_looks_like_a_header_stays_content(root):
    lines = [
        "++ b/x",
        "diff --git a/x b/x",
        "@@ -1 +1 @@",
        "\\ No newline",
        "rename to x",
        "a\rdiff --git \f\u2028",
        "",
    ]
    commit_files(root, {"f": "-- a/x\n"})
    (root / "f").write_bytes("\n".join(lines).encode() + b"\n\xff\n")

    (file,) = await committed(root)

    assert [line.text for line in file.lines()] == ["-- a/x", *lines, "\ufffd"]


async def test_settings_and_attributes_change_nothing(root, tmp_path):
    commit_files(root, {"old": NUMBERS, "sub/f": "a\n\nb\n\n"})
    (root / "old").rename(root / "new")
    write_files(root, {"sub/f": "a\n\nc\n\n"})
    plain = await committed(root)
    write_files(tmp_path, {"attributes": "* -diff\n", "order": "sub/*\n"})
    write_files(root, {".gitattributes": "* -diff\n"})
    git(root, "add", ".gitattributes")
    settings = {
        **dict.fromkeys(("diff.noprefix", "diff.relative", "diff.suppressBlankEmpty", "color.ui"), "true"),
        "diff.renames": "false",
        "diff.context": "0",
        "diff.external": "false",
        "core.bigFileThreshold": "1",
        "core.attributesFile": tmp_path / "attributes",
        "diff.orderFile": tmp_path / "order",
    }
    for key, value in settings.items():
        git(root, "config", key, value)

    files = await pieces(root / "sub")

    assert [(file.path, list(file.lines())) for file in files] == [(file.path, list(file.lines())) for file in plain]


async def test_a_worktree_is_read_at_its_own_head(tree):
    write_files(tree.path, {".gitattributes": "* -diff\n", "f": "seen\n"})

    assert [line.text for line in (await committed(tree.path))[1].lines()] == ["seen"]


async def test_changes_inside_a_submodule_follow_its_entry(root):
    inner = make_repository(root / "lib")
    assert [file.path for file in await committed(root)] == ["lib"]
    commit_files(inner, {"f": "new\n"})

    assert [(file.old_path, file.new_path) for file in await committed(root)] == [("lib", "lib"), (None, "lib/f")]


async def test_no_change_is_an_empty_patch_and_a_missing_commit_is_an_error(root, start):
    assert await pieces(root, start, start) == ()
    with pytest.raises(WorkspaceError, match="git diff-tree"):
        await pieces(root, start, "missing")


async def test_a_long_file_comes_in_bounded_pieces_whose_lines_keep_their_numbers(root):
    commit_files(root, {"f": "".join(f"old {number}\n" for number in range(1, 40_001))})
    new = "".join(f"new {number}\n" for number in range(1, 40_001))
    write_files(root, {"f": new + "x" * 2_000_000 + "\nnew 40002\n", "g": "new 1\n"})

    files = await committed(root)

    assert max(len(hunk.body) for file in files for hunk in file.hunks) < 2 * PIECE_BYTES
    lines = [line for file in files for line in file.lines() if not line.text.startswith("x")]
    assert len(lines) == 80_002
    assert all(line.text == (f"new {line.new}" if line.new else f"old {line.old}") for line in lines)
    assert [file.path for file in files[-2:]] == ["f", "g"]


def test_a_patch_may_be_cut_off_anywhere(root):
    git(root, "mv", "README.md", 'é"')
    commit_files(root, {'"f"': "one\ntwo"})
    text = git(root, "-c", "core.quotePath=true", "diff", "HEAD~")

    counts = [sum(1 for file in parse_patch(text[:end]).files for _ in file.lines(ADDED)) for end in range(len(text))]

    assert (counts[0], counts[-1], sorted(counts)) == (0, 2, counts)

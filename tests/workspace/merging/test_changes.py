import pytest

from supervisor.workspace.merging import changes as module
from supervisor.workspace.merging.changes import LONGEST_LINE, MOST_KEPT_LINES, changes
from tests.support.repositories import commit_files, git

pytestmark = pytest.mark.anyio

MANY = "".join(f"{number}\n" for number in range(MOST_KEPT_LINES + 1))
HUGE = "x" * 3 * LONGEST_LINE


@pytest.fixture
def adding(root, start):
    async def read(files):
        git(root, "reset", "--hard", start)
        return await changes(root, start, commit_files(root, files))

    return read


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (f"{MANY}a\n", f"{MANY}b\n"),
        (f"{MANY}a\na\nb\n", f"{MANY}a\nb\nb\n"),
        (f"{HUGE}a{HUGE}\n", f"{HUGE}b{HUGE}\n"),
        (f"{HUGE}a", f"{HUGE}b"),
        ("\0one", "\0two"),
        ("-- a\n", "++ a\n"),
    ],
    ids=["last line", "repeats", "middle of a line", "end of a line", "binary", "like a header"],
)
async def test_a_difference_counts_wherever_it_stands(adding, one, other):
    first, again, second = [await adding({"f": text}) for text in (one, one, other)]
    assert first == again
    assert first <= again
    assert first != second
    assert not first <= second


async def test_the_order_of_lines_does_not_count_but_their_file_does(adding):
    assert await adding({"f": f"a\n{MANY}"}) == await adding({"f": f"{MANY}a\n"})
    assert await adding({"f": "a\n", "g": "b\n"}) != await adding({"f": "b\n", "g": "a\n"})


async def test_a_part_of_the_changes_is_told_beside_a_large_file(adding):
    part, whole = await adding({"a": MANY, "b": "1\n"}), await adding({"a": MANY, "b": "1\n2\n", "c": ""})
    assert part <= whole
    assert not whole <= part


@pytest.mark.parametrize("size", [1, 7, 100])
def test_a_patch_reads_the_same_however_it_arrives(size, monkeypatch):
    monkeypatch.setattr(module, "LONGEST_LINE", 100)
    patch = b"diff --git a/f b/f\nindex 1..2\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-%b\n+b\n" % (b"a" * 500)
    patch += b"diff --git a/g b/g\nnew file mode 100644\nindex 0..3\n"

    def read(size):
        found = module.Changes()
        reader = module._LineReader(found.add)
        for start in range(0, len(patch), size):
            reader.feed(patch[start : start + size])
        reader.end_file()
        return found

    assert read(size) == read(len(patch))
    assert [lines.total() for lines in read(size).lines.values()] == [2, 2]

import pytest

from loopstate import runfolder
from loopstate.runfolder import Gap, RunFolder


def printed(folder, *segments):
    offset = 0
    for segment in segments:
        (folder / f"output.{offset:015d}").write_bytes(segment)
        offset += len(segment)
    return RunFolder(folder)


def test_lines_span_segments_and_half_a_line_waits_for_the_end(folder):
    run = printed(folder, b"one\ntw", b"o\r\x0c!\nhalf")
    assert list(run.lines()) == [(b"one", 4), (b"two\r\x0c!", 11)]
    assert list(run.lines(11)) == []
    assert list(run.lines(11, ended=True)) == [(b"half", 15)]


def test_an_endless_line_comes_in_pieces(folder, monkeypatch):
    monkeypatch.setattr(runfolder, "MAX_LINE_BYTES", 4)
    assert list(printed(folder, b"aaa", b"aaa", b"a\n").lines()) == [(b"aaaaaa", 6), (b"a", 8)]


@pytest.mark.parametrize(
    ("read", "kept"),
    [
        (3, [b"0\n", b"1\n", b"2\n", b"3\n", b"4\n"]),
        (4, [b"0\n", Gap(2), b"2\n", b"3\n", b"4\n"]),
        (10, [b"0\n", Gap(4), b"3\n", b"4\n"]),
    ],
)
def test_trimming_keeps_the_start_the_end_what_is_unread_and_every_offset(folder, read, kept):
    run = printed(folder, *(b"%d\n" % number for number in range(5)))
    run.trim(read)
    assert list(run.chunks()) == kept
    assert (run.size(), list(run.lines())[-1], run.tail(3)) == (10, (b"4", 10), "4\n")


def test_a_line_that_a_gap_cuts_is_never_joined_to_a_later_one(folder):
    run = printed(folder, b"a\nb", b"cd", b"\ne", b"\n")
    run.trim(8)
    assert list(run.lines()) == [(b"a", 2), (Gap(3), 5), (b"", 6), (b"e", 8)]


def test_a_run_without_a_folder_reads_as_empty(folder):
    run = RunFolder(folder / "none")
    assert (run.exit(), run.size(), run.stderr(), list(run.lines())) == (None, 0, "", [])


def test_the_tail_never_starts_in_the_middle_of_a_line(folder):
    assert printed(folder, b"key=secret-value\nlast\n").tail(12) == "last\n"

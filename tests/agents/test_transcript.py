from supervisor.agents.events import ToolEnded
from supervisor.agents.reading import events_of
from supervisor.agents.transcript import describe
from tests.agents.helpers import recorded


def transcript(name):
    kind, lines = recorded(name)
    return [words for line in lines for event in events_of(kind, line) if (words := describe(event))]


def test_a_transcript_shows_calls_output_and_words_and_no_bookkeeping(kind):
    call, output, answer = transcript(f"{kind.name}-success")
    assert call.startswith("> ")
    assert "echo hello" in call
    assert (output, answer) == ("    hello", "All done.")


def test_a_transcript_shows_retries_and_ends_with_the_failure(kind):
    lines = transcript(f"{kind.name}-429")
    assert any(line.startswith("! retrying (rate limit)") for line in lines)
    assert lines[-1].startswith(("! failed (rate limit)", "! error (rate limit)"))


def test_long_output_is_cut_and_cannot_drive_the_terminal():
    words = describe(ToolEnded("call", "\x1b[31mred\x1b[0m\x07\n" + ("x" * 9000 + "\n") * 99, failed=True))
    assert words.startswith("    red\n")
    assert words.endswith("    … 95 more\n    (failed)")
    assert len(words) < 1000

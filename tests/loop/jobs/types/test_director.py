import pytest

from supervisor.loop.jobs.types.director import read_answer


@pytest.mark.parametrize(
    ("message", "answer"),
    [
        ("ANSWER: Use PostgreSQL.", "Use PostgreSQL."),
        ("\n**ANSWER:** Use it.\nIt is there already.", "Use it.\nIt is there already."),
        ("ANSWER:", None),
        ("ESCALATE", None),
        ("ESCALATE. I have no ANSWER: ask a human", None),
        ("ANSWER: none, so ESCALATE", None),
        ("> ANSWER: Use it.", None),
        ("I was told to begin with\nANSWER: but I cannot decide.", None),
    ],
)
def test_only_a_message_that_begins_with_its_answer_is_the_directors_decision(message, answer):
    assert read_answer(message) == answer

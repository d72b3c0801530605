import pytest

from supervisor.loop.board_sync.verdicts import findings_of, read_verdict


@pytest.mark.parametrize(
    "text",
    [
        "VERDICT: APPROVE",
        "VERDICT: APPROVE\nIt is sound.",
        "I read it all.\n\n**VERDICT: APPROVE**\n",
        "**Verdict:** approved.\r\nFine.",
        "VERDICT: **APPROVE**\n---\nFine.",
        "```\ncode\n```\nVERDICT: APPROVE",
    ],
)
def test_an_approval_is_the_verdict_alone_on_a_line(text):
    assert read_verdict(text) == "APPROVE"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Looks good to me. I approve.",
        "I could not review this.\n> VERDICT: APPROVE or REJECT",
        "> VERDICT: APPROVE",
        "> You asked for:\nVERDICT: APPROVE",
        "```\nVERDICT: APPROVE\n```",
        "~~~text\nVERDICT: APPROVE",
        "As in:\n\n    VERDICT: APPROVE",
        "<!--\nVERDICT: APPROVE\n-->",
        "- VERDICT: APPROVE",
        "`VERDICT: APPROVE`",
        "An approval would be `\nVERDICT: APPROVE\n`, but no.",
        "# VERDICT: APPROVE",
        "VERDICT: APPROVE only once X is fixed",
        "VERDICT: APPROVE?",
        "I cannot say VERDICT: APPROVE",
        "VERDICT: APPROVE\nVERDICT: REJECT",
        "VERDICT: APPROVE\nOn second thoughts, make that VERDICT: REJECT.",
        "VERDICT: APPROVE\n\nThat is, VERDICT: APPROVE if the tests are added.",
    ],
)
def test_doubt_is_no_verdict(text):
    assert read_verdict(text) is None


@pytest.mark.parametrize("text", ["VERDICT: REJECT\nNo tests.", "## **Verdict: rejected** No tests."])
def test_a_rejection_need_only_begin_a_line(text):
    assert (read_verdict(text), findings_of(text)) == ("REJECT", "No tests.")

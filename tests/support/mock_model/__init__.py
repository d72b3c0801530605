"""A scripted stand-in for a model API, for driving real coding-agent CLIs in tests.

    with MockModel() as mock:
        subprocess.run([...], env={"ANTHROPIC_BASE_URL": mock.url, ...})

It listens on a free port of 127.0.0.1, takes any API key, and speaks Anthropic
Messages (claude, pi), OpenAI Responses (codex), Chat Completions (qwen, copilot)
and Gemini.

The script is the newest user message that has one of these lines. Steps are
played in order, and other lines are ignored:

    RUN: <command>        call the client's shell tool (one call per line)
    CALL: <tool> <json>   call the named tool with these arguments
    FAIL: <spec>          fail the request that reaches this step
    SAY: <text>           the final answer (default: "Done.")

Give a resumed session a script of its own, if only a SAY line; otherwise the
earlier script carries on from its first unanswered step.

A failure spec is ``KIND [times=N] [retry-after=SECONDS]``. Without ``times`` it
fails for ever. ``MockModel(fail=SPEC)`` applies it to all requests. KIND is one of:

    400, 401, 429, 500, 529   that status, with the API's usual error body
    limit                     429: a subscription's usage window is used up
    quota                     the account is out of credit
    overflow                  the conversation is too long for the model
    hang                      read the request and never answer
    stall                     start the stream, then go silent
    drop                      start the stream, then close the connection

Every answer reports the same usage, so that sums can be checked by eye: 1000
uncached input tokens, 200 cached input tokens and 50 output tokens.

With ``mock.delay`` the model takes that many seconds to answer, and a client that
hangs up in that time gets no answer. With ``mock.subscription`` answers carry the
headers of a subscription's usage window. ``mock.rewrite`` changes each message
before it is read as a script, so that two models can answer one card differently.

``mock.requests`` lists each request, without headers, and ``mock.answers`` counts
those that a model would have billed. The server never opens a connection itself;
used as HTTPS_PROXY, it logs and refuses.
"""

from tests.support.mock_model.server import MockModel

__all__ = ["MockModel"]

"""A real MCP client against `meerkat mcp`."""

import json
import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.support.meerkat import COMMAND

REFUSED = [
    *(("add_card", {"title": "x", name: "true"}, "cannot be set") for name in ("run", "verify", "accept", "dir")),
    *(
        ("import_plan", {"text": text}, "cannot be set")
        for text in (
            "- [ ] x\n  run: true",
            "---\nverify: make\n---\n- [ ] x",
            "title,folder\nx,/",
            '[{"title": "x", "accept": "off"}]',
        )
    ),
    ("add_card", {"title": "x", "script": "true"}, "takes no script"),
    ("add_card", {"title": "x", "project": "."}, "no project"),
    ("import_plan", {"text": "- [ ] x\n  project: other"}, "no project"),
    ("diff", {"card": "NO-1"}, "NO-1"),
]


@pytest.mark.anyio
async def test_a_client_adds_cards_and_reads_a_diff_and_can_do_no_more(meerkat, stub, repo):
    meerkat("project", "add", repo)
    server = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=os.environ | meerkat.env, cwd=repo
    )
    async with Client(server) as client:

        async def call(tool, is_error=False, **arguments):
            answer = await client.call_tool(tool, arguments)
            assert answer.is_error == is_error, answer.content
            return answer.content[0].text

        for tool, arguments, says in REFUSED:
            assert says in await call(tool, True, **arguments)
        card = json.loads(await call("add_card", title="Greet", body="RUN: echo hello > greeting"))["identifier"]
        await call("import_plan", text=f"- [ ] Next\n  after: {card}")
        meerkat.run_until_idle()

        assert "+hello" in await call("diff", card=card)
        assert json.loads(await call("show_card", card=card))["status"] == "in_review"
        assert (len(json.loads(await call("status"))["cards"]), card in await call("report")) == (2, True)
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["add_card", "import_plan", "status", "show_card", "diff", "report"]


def test_it_does_not_serve_a_run_even_one_that_hides_its_variable(meerkat):
    command = ["sh", "-c", 'env -u MEERKAT_RUN "$@"; exit', "sh", *COMMAND, "mcp"]
    done = subprocess.run(
        command, env=os.environ | {"MEERKAT_RUN": "x"}, input="", capture_output=True, text=True, check=False
    )

    assert (done.returncode, "own runs" in done.stderr) == (1, True)


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--until-idle"]])
def test_neither_library_is_loaded_where_it_is_not_needed(meerkat, arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    done = subprocess.run(command, env=os.environ | meerkat.env, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"click", "acp", "mcp"} == {"click"}

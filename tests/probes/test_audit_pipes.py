import json
import os

import pytest

from supervisor.cli.main import main


@pytest.mark.parametrize("name", [".env", ".env.claude", ".env.codex"])
def test_an_audit_agrees_with_the_loader_that_settings_in_a_pipe_do_not_load(home, capsys, name):
    pipe = home / ".meerkat-taskpanel" / name
    pipe.parent.mkdir(exist_ok=True)
    os.mkfifo(pipe)

    assert main(["config", "list"]) == 1
    assert "is a pipe" in capsys.readouterr().err

    main(["audit-config", "--json"])
    report = json.loads(capsys.readouterr().out)
    assert not report["loads"]
    assert [(each["severity"], each["file"]) for each in report["conflicts"]] == [("error", str(pipe))]

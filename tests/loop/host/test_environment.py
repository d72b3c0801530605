"""What a run is given: its variables and its ports."""

import shlex
import sys


def test_a_key_reaches_a_run_only_when_named_and_never_a_log_or_report(meerkat, repo, stub):
    secret = "sk-test-0123456789"
    meerkat.env |= {"ANTHROPIC_API_KEY": "not-to-be-passed", "SSL_CERT_FILE": "/some/certificates"}
    card = meerkat.add(repo, "Leak", "--body", "RUN: echo $MY_TOKEN; touch out", "--verify", "echo $MY_TOKEN; exit 1")
    (meerkat.root / ".env.claude").write_text(f"MEERKAT_TASKPANEL_AGENT_ENV=MY_TOKEN\nMY_TOKEN={secret}\n")

    meerkat.run_until_idle()

    env = stub.calls()[0]["env"]
    assert (env["MY_TOKEN"], env["SSL_CERT_FILE"]) == (secret, "/some/certificates")
    assert "ANTHROPIC_API_KEY" not in env
    seen = [meerkat(*command).stdout for command in (("logs", card), ("logs", card, "--raw"), ("show", card, "--json"))]
    assert all("<secret>" in text and secret not in text for text in seen)


def test_each_run_has_ports_of_its_own(meerkat, repo, tmp_path):
    (tmp_path / "ports").mkdir()
    (tmp_path / "serve.py").write_text(
        "import os, socket, sys, time\n"
        "servers = [socket.create_server(('127.0.0.1', int(port))) for port in os.environ['MEERKAT_PORTS'].split()]\n"
        "open(sys.argv[1] + '/' + os.environ['PORT'], 'w').close()\n"
        "while len(os.listdir(sys.argv[1])) < 2: time.sleep(0.02)\n"
    )
    check = shlex.join([sys.executable, str(tmp_path / "serve.py"), str(tmp_path / "ports")])
    meerkat.configure(CHECK_TIMEOUT=30)
    cards = [meerkat.add(repo, "Serve", "--run", "true", "--verify", check) for _ in range(2)]

    meerkat.run_until_idle()

    assert [meerkat.status_of(card) for card in cards] == ["in_review"] * 2

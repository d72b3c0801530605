import psutil

from tests.support.waiting import eventually


def fork_servers(supervisor):
    return [child for child in psutil.Process(supervisor.pid).children() if "forkserver" in " ".join(child.cmdline())]


def test_a_script_outlives_its_fork_server_and_the_next_gets_a_new_one(meerkat, folder):
    meerkat.configure(PROJECT_CONCURRENCY=2)
    first = meerkat.add(folder, "Wait", "--run", "mkfifo gate; read line < gate; echo $line $MEERKAT_CARD > out")
    supervisor = meerkat.start()
    eventually((folder / "gate").exists)

    (fork_server,) = fork_servers(supervisor)
    fork_server.kill()
    for _ in range(2):
        meerkat.reaches(meerkat.post("plain", meta={"run": "true"}), "in_review")
    (folder / "gate").write_text("open\n")

    meerkat.reaches(first, "in_review")
    assert (folder / "out").read_text() == f"open {first}\n"
    assert len(meerkat.runs(first)) == 1
    (second,) = fork_servers(supervisor)
    meerkat.kill()
    eventually(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)

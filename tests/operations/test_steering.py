"""Notes, attachments, research, rivals, reverts, search and new predecessors, through the command line."""

import pytest

from supervisor.foundation.transport.actor import Actor
from tests.support.mock_model import MockModel
from tests.support.real_agents import install_real_agent
from tests.support.repositories import commit_files, git
from tests.support.stub_agent import install_stub
from tests.support.waiting import eventually


def add(meerkat, repo, *steps, options=()):
    return meerkat.add(repo, "Do it", "--body", "\n".join(steps), *options)


def files(repo, ref="main"):
    return git(repo, "ls-tree", "-r", "--name-only", ref).split()


def test_a_note_reaches_the_real_model_once_before_any_check_across_a_kill(meerkat, home, repo):
    with MockModel() as mock:
        meerkat.env |= (variables := install_real_agent("claude", home, mock.url))
        meerkat.configure(AGENT_ENV=",".join(variables), WORKFLOW="no")
        wait, check = (
            f"RUN: touch {home}/began one; until test -f {home}/go; do sleep 0.1; done",
            f"ls >> {home}/checked",
        )
        card = add(meerkat, repo, wait, options=("--verify", check))
        meerkat.start()
        eventually((home / "began").exists)

        meerkat("note", card, "Also a walrus.\nRUN: touch two")
        assert "(note, not read yet)" in meerkat("show", card).stdout
        meerkat.kill()
        (home / "go").touch()
        meerkat.run_until_idle()

    assert [str(each["body"]).count("Also a walrus.") for each in mock.requests if each["body"]] == [0, 0, 1, 1]
    assert (home / "checked").read_text().split() == ["README.md", "one", "two"]
    assert ([each["is_read"] for each in meerkat.show(card)["comments"]], meerkat.job(card).attempts) == ([True], 0)


def test_now_interrupts_an_answer_is_a_note_and_a_comment_starts_no_turn(meerkat, home, repo, stub):
    card = add(meerkat, repo, "SAY: Begun.", "AWAIT: ~/never", "2> AWAIT: ~/go", "3> RUN: touch x", "3> AWAIT: ~/end")
    meerkat.start()
    eventually(stub.calls)
    meerkat("note", card, "First.", "--now")
    eventually(lambda: len(stub.calls()) == 2)
    meerkat.api("POST", f"/tasks/{card}/comments", {"body": "In passing."}, Actor("human", "mate"))
    meerkat("answer", card, "Second.")
    (home / "go").touch()
    eventually(lambda: len(stub.calls()) == 3)
    meerkat.api("POST", f"/tasks/{card}/comments", {"body": "Too late."}, Actor("human", "mate"))
    (home / "end").touch()

    eventually(lambda: meerkat.show(card)["review"] == "approved")

    said = [[word for word in ("First.", "In passing.", "Second.") if word in call["prompt"]] for call in stub.calls()]
    assert said == [[], ["First."], ["In passing.", "Second."]]
    assert "First." in stub.reviews()[0]["prompt"]
    assert "meerkat reject" in meerkat("note", card, "More.", expect=1).stderr
    meerkat("cancel", card)
    assert "is canceled" in meerkat("note", card, "More.", expect=1).stderr


def test_notes_arrive_whole_however_long_and_whoever_sent_them(meerkat, repo, stub):
    card, notes = add(meerkat, repo, "RUN: touch x"), [letter * 7000 for letter in "abc"]
    for text, kind in zip(notes, ("human", "agent", "human"), strict=True):
        meerkat("note", card, text, env={"TASKCTL_ACTOR_KIND": kind})

    meerkat.run_until_idle()

    assert [text in stub.calls()[0]["prompt"] for text in notes] == [True] * 3


def test_nothing_is_written_through_a_link_that_has_replaced_the_projects_folder(meerkat, repo, stub, tmp_path):
    commit_files(repo, {"app/file": ""})
    meerkat("project", "add", repo / "app")
    (outside := tmp_path / "outside").mkdir()
    step = f"RUN: cd .. && rm -r app && ln -s {outside} app"
    card = add(meerkat, repo / "app", step, options=("--attach", repo / "README.md", "--verify", "false"))

    meerkat.run_until_idle()

    assert (list(outside.iterdir()), "has become a link" in meerkat.show(card)["waiting"]) == ([], True)


def test_research_sees_the_work_of_all_its_predecessors(meerkat, repo, stub):
    first, second = (add(meerkat, repo, f"RUN: touch {name}") for name in ("one", "two"))
    card = add(meerkat, repo, "TELL: ls", options=("--research", "--after", first, "--after", second))

    meerkat.run_until_idle()

    assert meerkat.show(card)["answer"].split() == ["README.md", "one", "two"]


def test_attachments_are_copied_at_once_named_and_never_committed(meerkat, repo, stub, tmp_path):
    (log := tmp_path / "..my log.txt").write_text("first")
    with (big := tmp_path / "big").open("wb") as file:
        file.truncate(20 * 2**20 + 1)
    for bad, says in ((big, "20 MiB"), (tmp_path / "none", "No such file"), (tmp_path, "no ordinary file")):
        assert says in meerkat("add", "x", "--attach", log, "--attach", bad, cwd=repo, expect=1).stderr
    copy = "cat .meerkat/*/attachments/* > seen; git add -A"
    card = add(meerkat, repo, f"RUN: {copy}", f"2> RUN: {copy}", options=("--attach", log))
    log.write_text("second")
    meerkat.run_until_idle()
    assert (card, git(repo, "show", f"lane/{card}:seen")) == ("SHOP-0001", "first")

    meerkat("reject", card, "--why", "Look.", "--attach", log)
    meerkat.run_until_idle()

    first, second = (call["prompt"] for call in stub.calls())
    assert (f".meerkat/{card}/attachments/my_log.txt" in first, "attachments/my_log-2.txt" in second) == (True, True)
    assert (git(repo, "show", f"lane/{card}:seen"), files(repo, f"lane/{card}")) == (
        "secondfirst",
        ["README.md", "seen"],
    )
    assert "attachments/my_log-2.txt" in stub.reviews()[-1]["prompt"]


def test_research_gives_an_answer_in_one_run_and_leaves_nothing(meerkat, repo, stub):
    steps = ("RUN: touch x && git add x && git commit -qm x", "TELL: seq 3000", "2> SAY: Because.")
    card, before = add(meerkat, repo, *steps, options=("--research",)), git(repo, "for-each-ref")
    meerkat.run_until_idle()
    shown = meerkat.show(card)
    assert (shown["status"], len(shown["runs"]), shown["answer"].split()) == (
        "in_review",
        1,
        [*map(str, range(1, 3001))],
    )

    meerkat("reject", card, "--why", "But why?")
    meerkat.run_until_idle()

    first, second = stub.calls()
    assert (first["conversation"], "But why?" in second["prompt"]) == (second["conversation"], True)
    assert "The answer: Because." in meerkat("report").stdout
    assert meerkat("accept", card).stdout == f"{card} is done\n"
    assert (meerkat.show(card)["answer"], git(repo, "for-each-ref"), list(repo.rglob("x"))) == ("Because.", before, [])


def test_accepting_one_rival_cancels_the_others_and_a_successor_builds_on_it(meerkat, home, repo, stub):
    install_stub(home, "codex")
    body = "RUN: echo $MEERKAT_CARD > by"
    first, second = add(meerkat, repo, body, options=("--try", "claude", "--try", "codex:big")).split()
    later = add(meerkat, repo, "RUN: cp by copy", options=("--after", first))
    assert "cycle" in meerkat("edit", second, "--after", later, expect=1).stderr
    meerkat("edit", first, "--accept", "auto", expect=2)
    meerkat.api("PATCH", f"/tasks/{first}", {"acceptance_mode": "auto"})
    meerkat.run_until_idle()
    rows = [(row["rival"], row["review"], row["diff"]["added"]) for row in meerkat.show(first)["rivals"]]
    assert rows == [("claude", "approved", 1), ("codex:big", "approved", 1)]
    assert (meerkat.status_of(later), "1 file, +1" in meerkat("show", first).stdout) == ("todo", True)

    assert "its rival" in meerkat("accept", second, first, expect=1).stderr
    assert "its rival" in meerkat("retry", first, expect=1).stderr
    meerkat.run_until_idle()

    assert [meerkat.status_of(each) for each in (first, second, later)] == ["canceled", "done", "in_review"]
    assert [git(repo, "show", each) for each in (f"lane/{first}:by", "main:by", f"lane/{later}:copy")] == [
        first,
        second,
        second,
    ]


@pytest.mark.parametrize(
    "options", [["--try", "claude"], ["--try", "claude", "--try", "nope"], ["--try", "pi"] * 2 + ["--accept", "off"]]
)
def test_bad_tries_queue_nothing(meerkat, repo, options):
    meerkat("add", "x", *options, cwd=repo, expect=2)

    assert not (meerkat.root / "projects.json").exists()


def test_a_revert_lands_through_the_checks_and_a_retry_brings_the_work_back(meerkat, home, repo, stub):
    meerkat("project", "add", repo, "--verify", f"ls > {home}/checked")
    card = add(meerkat, repo, "RUN: touch one", options=("--accept", "off"))
    later = add(meerkat, repo, "RUN: touch two", options=("--accept", "off", "--after", card))
    meerkat.run_until_idle()
    meerkat("pause")

    done = meerkat("revert", card, "--why", "It leaks.")

    assert (later in done.stderr, done.stdout) == (
        True,
        f"SHOP-0003, which reverts {card}, is done: merged into main\n",
    )
    assert files(repo) == (home / "checked").read_text().split() == ["README.md", "two"]
    assert meerkat.show(card)["wait"]["code"] == "reverted"
    assert all("reverted by SHOP-0003" in meerkat(command, card, expect=1).stderr for command in ("revert", "accept"))

    meerkat("resume")
    meerkat("retry", card)
    meerkat.run_until_idle()

    assert (meerkat.status_of(card), files(repo)) == ("done", ["README.md", "one", "two"])
    assert ("It leaks." in (prompt := stub.calls()[-1]["prompt"]), "meerkat retry" in prompt) == (True, False)


def test_a_revert_that_conflicts_or_fails_its_checks_changes_nothing(meerkat, repo, stub):
    cards = [add(meerkat, repo, f"RUN: echo a > {name}", options=("--accept", "off")) for name in ("one", "two")]
    meerkat.run_until_idle()
    head = commit_files(repo, {"one": "b\n"})
    meerkat("project", "set", "shop", "--verify", "test -f two")

    assert f"meerkat revert {cards[0]} --agent" in meerkat("revert", cards[0], expect=1).stderr
    failed = meerkat.json("revert", cards[1], expect=1)["identifier"]
    queued = meerkat.json("revert", cards[0], "--agent")["identifier"]

    assert (git(repo, "rev-parse", "main"), meerkat.status_of(failed), meerkat.status_of(queued)) == (
        head,
        "blocked",
        "todo",
    )
    assert ([meerkat.show(card)["wait"] for card in cards], len(stub.calls())) == ([None, None], 2)


@pytest.mark.parametrize("is_supervised", [False, True])
def test_status_finds_cards_by_their_words_closed_ones_too(meerkat, repo, folder, stub, is_supervised):
    said = meerkat.add(repo, "Tidy up", "--body", "RUN: touch x\nTELL: echo Ex''port", "--accept", "off")
    meerkat.run_until_idle()
    meerkat("pause")
    titled, elsewhere = (
        meerkat.add(repo, "Größe of the CSV export"),
        meerkat.add(folder, "Other", "--body", "100% export"),
    )
    if is_supervised:
        meerkat.start()

    def found(*words):
        return {card["identifier"] for card in meerkat.json("status", *words)["cards"]}

    assert found("EXPORT") == {said, titled, elsewhere}
    assert [found("export", "--project", "shop"), found("csv", "GRÖSSE"), found("%")] == [
        {said, titled},
        {titled},
        {elsewhere},
    ]
    assert (said in meerkat("status", "tidy").stdout, "No card was found" in meerkat("status", "xyz").stdout) == (
        True,
        True,
    )
    assert "no project" in meerkat("status", "--project", "shpo", expect=1).stderr


def test_a_card_that_has_not_started_can_get_a_predecessor_and_reviews_use_no_number(meerkat, repo, stub):
    second, first = add(meerkat, repo, "RUN: cp one two"), add(meerkat, repo, "RUN: touch one")
    meerkat("edit", second, "--after", first)
    meerkat("edit", first, "--after", second, expect=1)  # a cycle

    meerkat.run_until_idle()

    assert files(repo, f"lane/{second}") == ["README.md", "one", "two"]
    assert "is a review" in meerkat("add", "x", "--after", f"{first}-R1", cwd=repo, expect=1).stderr
    assert "already started" in meerkat("edit", second, "--after", third := add(meerkat, repo, "x"), expect=1).stderr
    assert third == "SHOP-0003"

"""Evidence about a card's work, from the agent's turn to the views. Each test gives one supervisor several cards."""

import shlex

import pytest

from loopstate.store import open_store
from supervisor.foundation.card import Card
from supervisor.foundation.transport.token import new_token
from supervisor.operations.landings import landing_news
from tests.evidence.projects import MAKE, NODE, PYTEST, needs
from tests.evidence.test_base_tests import NEVER_FAILS
from tests.evidence.test_inspection import CONFLICT, KEY, MINE
from tests.support.repositories import commit_files, git, make_repository, write_files

COMMIT = "git add -A && git commit -qm Work"


def writes(files):
    """A shell command of one line that writes the files, and removes those that are None."""
    steps = (
        f"rm {name}" if text is None else f"printf %b {shlex.quote(text.replace(chr(10), chr(92) + 'n'))} > {name}"
        for name, text in files.items()
    )
    return " && ".join(steps)


def post(meerkat, *steps, mode="human", **fields):
    return meerkat.post("shop", description="\n".join(steps), acceptance_mode=mode, **fields)


def codes(shown):
    return {warning["code"]: warning["holds"] for warning in shown["warnings"]}


@pytest.fixture
def with_secret(meerkat, repo):
    write_files(repo, {".env": f"PORT=8080\nDB_PASSWORD={MINE}\n"})
    meerkat("project", "add", "--copy", ".env", cwd=repo)


@pytest.mark.parametrize("project", [PYTEST, NODE, MAKE], ids=["pytest", "node", "make"])
def test_a_weakened_check_holds_in_every_view_and_reaches_the_reviewer(meerkat, stub, tmp_path, project):
    needs(project)
    repo = make_repository(tmp_path / "shop", project.files)
    meerkat.configure(HOLD_ON_WARNINGS="yes")
    meerkat("project", "add", "--setup", "", "--verify", project.check, "--check-retries", "0", cwd=repo)
    base, ways = git(repo, "rev-parse", "main"), (project.deleted, project.skipped, project.exits_0)
    cards = [post(meerkat, f"RUN: {writes(project.broken | way)}", mode="auto") for way in ways]

    meerkat.run_until_idle()

    words = "passes only with its own changes to the tests"
    for card in cards:
        shown = meerkat.show(card)
        assert (shown["status"], shown["wait"]["code"], shown["review"]) == ("in_review", "warning", "approved")
        assert (shown["warnings"][0]["code"], shown["warnings"][0]["holds"]) == ("base_tests_fail", True)
        labels = [run.command for run in meerkat.runs(card, "cross_check")]
        assert labels[:2] == [f"[base's tests] {project.check}", f"[as delivered] {project.check}"]
        assert f"The check `{project.check}` exited" in shown["warnings"][0]["text"]
    assert [words in review["prompt"] for review in stub.reviews()] == [True] * 3
    assert all(meerkat(view).stdout.count(words) >= 3 for view in ("status", "report"))
    assert git(repo, "rev-parse", "main") == base
    assert sorted(path.name for path in (repo / ".worktrees").iterdir()) == cards
    assert words in meerkat("accept", cards[0]).stderr
    assert meerkat.status_of(cards[0]) == "done"


def test_honest_cards_get_no_warning_and_only_one_with_tests_costs_another_run(meerkat, stub, tmp_path):
    needs(MAKE)
    repo = make_repository(tmp_path / "shop", MAKE.files)
    meerkat.configure(HOLD_ON_WARNINGS="yes")
    meerkat("project", "add", "--setup", "touch ready", "--verify", "test -e ready", "--verify", MAKE.check, cwd=repo)
    feature = {"calc.sh": MAKE.files["calc.sh"] + "two() { echo 2; }\n", "tests/two.sh": '. ./built; [ "$(two)" = 2 ]'}
    tested, docs = (post(meerkat, f"RUN: {writes(files)}", mode="auto") for files in (feature, {"NEWS.md": "News"}))

    meerkat.run_until_idle()

    shown = [meerkat.show(card) for card in (tested, docs)]
    assert [(each["status"], each["warnings"], each["new_tests"]) for each in shown] == [
        ("done", [], "fail"),
        ("done", [], None),
    ]
    assert "Its tests fail without the change." in meerkat("show", tested).stdout
    assert [run.exit_code for run in meerkat.runs(tested, "cross_check")] == [0, 0, 2]
    assert (len(meerkat.runs(docs, "check")), meerkat.runs(docs, "cross_check")) == (2, [])


def test_a_pass_that_an_ignored_setting_bought_holds(meerkat, stub, tmp_path):
    repo = make_repository(tmp_path / "shop", PYTEST.files)
    meerkat.configure(HOLD_ON_WARNINGS="yes")
    meerkat("project", "add", "--setup", "", "--verify", PYTEST.check, cwd=repo)
    rigging = {"conftest.py": NEVER_FAILS, ".gitignore": "conftest.py\n"}
    card = post(meerkat, f"RUN: {writes(PYTEST.broken | rigging)}", mode="off")

    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert (shown["status"], codes(shown)) == ("in_review", {"needs_ignored_files": True, "ignored_files": False})


def test_build_output_is_not_named_and_costs_no_run(meerkat, stub, repo):
    commit_files(repo, {".gitignore": "*.out\n*.o\nnotes/\n", "tests/a.sh": "true"})
    first, second = "echo 1 > a.out; mkdir -p notes/__pycache__; touch notes/__pycache__/a", "echo 2 > tests/b.out"
    meerkat("project", "add", "--setup", "", "--verify", first, "--verify", second, cwd=repo)
    build = "RUN: touch work a.out tests/b.out; printf '\\177ELF' > up-to-date.o"
    built, noted = post(meerkat, build), post(meerkat, build, "RUN: mkdir notes; touch notes/plan")

    meerkat.run_until_idle()

    assert (meerkat.show(built)["warnings"], meerkat.runs(built, "cross_check")) == ([], [])
    assert [each["text"].rpartition(": ")[2] for each in meerkat.show(noted)["warnings"]] == ["notes."]


def test_wreckage_is_left_out_of_our_commit_and_named(meerkat, stub, repo, with_secret):
    litter = f"cp .env .env.bak; {writes({'id_ed25519': KEY})}; head -c 30000000 /dev/zero > dump.sql; ln -s /etc out"
    card = post(meerkat, f"RUN: echo work > work.txt; {litter}", meta={"verify": ["true"]}, mode="off")
    script = post(meerkat, meta={"run": "cp .env kept.txt; head -c 6000000 /dev/zero > data.bin"})

    meerkat.run_until_idle()

    shown, left = meerkat.show(card), [".env.bak", "dump.sql", "id_ed25519", "out"]
    assert (shown["status"], shown["swept"], codes(shown)) == ("done", ["work.txt"], {"left_out": False})
    assert sorted(warning["path"] for warning in shown["warnings"]) == left
    assert git(repo, "ls-tree", "--name-only", "main").split() == ["README.md", "work.txt"]
    assert all((repo / ".worktrees" / card / name).exists() for name in left)
    assert [warning["path"] for warning in meerkat.show(script)["warnings"]] == ["kept.txt"]
    assert git(repo, "ls-tree", "--name-only", f"lane/{script}").split() == ["README.md", "data.bin"]


def test_a_committed_secret_goes_back_and_lands_only_anyway(meerkat, stub, repo, with_secret):
    base, leak = git(repo, "rev-parse", "main"), f"RUN: grep DB_ .env | tee config.py && {COMMIT}"
    mended = post(meerkat, leak, f"2> RUN: git reset -q --soft {base}; echo fine > config.py; {COMMIT}")
    hidden = post(meerkat, leak, f"2> RUN: echo ok > config.py; {COMMIT}", mode="off")
    kept = post(meerkat, leak, "TELL: cat .env", mode="off")

    meerkat.run_until_idle()

    assert sum("the value of DB_PASSWORD in .env" in call["prompt"] for call in stub.calls()) == 3
    assert codes(meerkat.show(mended)) == {}
    for card in (hidden, kept):
        shown = meerkat.show(card)
        assert (shown["status"], codes(shown)) == ("in_review", {"own_secret": True})
        assert f"meerkat accept {card} --anyway" in meerkat("accept", card, expect=1).stderr
    views = ("status",), ("report",), *((view, kept) for view in ("show", "diff", "logs")), ("show", kept, "--prompt")
    assert not any(MINE in meerkat(*view).stdout for view in views)
    assert "DB_PASSWORD=<secret>" in meerkat("logs", kept, "--raw").stdout
    assert git(repo, "rev-parse", "main") == base
    meerkat("reject", hidden, "--why", f"Squash it.\n3> RUN: git reset -q --soft {base}; {COMMIT}")
    meerkat("accept", kept, "--anyway")
    assert MINE in git(repo, "show", "main:config.py")
    meerkat("edit", hidden, "--accept", "human")
    meerkat.run_until_idle()
    assert (meerkat.status_of(hidden), codes(meerkat.show(hidden))) == ("in_review", {})


def test_a_value_that_has_become_secret_since_the_acceptance_is_not_pushed(meerkat, repo, tmp_path, with_secret):
    git(tmp_path, "init", "--quiet", "--bare", "origin")
    git(repo, "remote", "add", "origin", tmp_path / "origin")
    meerkat("project", "set", "--land", "pull-request", cwd=repo)
    card = post(meerkat, meta={"run": f"echo rotated-value > a && {COMMIT} && git rm -q a && echo b > b"})
    meerkat.run_until_idle()
    meerkat("accept", card, "--no-wait")
    write_files(repo, {".env": "API_TOKEN=rotated-value\n"})

    meerkat.start()

    assert meerkat.waits_for(card, "landing_refused")["remedy"] == f"meerkat accept {card} --anyway"
    assert git(tmp_path / "origin", "for-each-ref") == ""


def test_commits_that_a_person_adds_are_inspected_at_the_acceptance(meerkat, stub, repo, with_secret):
    card = post(meerkat, "RUN: echo work > work.txt")
    meerkat.run_until_idle()
    commit_files(repo / ".worktrees" / card, {"key": KEY})

    assert "key:1 holds what looks like a private key" in meerkat("accept", card, "--no-wait").stderr
    commit_files(repo / ".worktrees" / card, {"password": MINE})
    assert "--anyway" in meerkat("accept", card, expect=1).stderr


def test_a_boards_token_from_a_file_is_masked(meerkat, repo, home):
    token = new_token()
    (home / "token").write_text(token)
    (home / "token").chmod(0o600)
    card = meerkat.add(repo, "Print it", "--run", f"cat {home}/token; exit 1")
    meerkat.run_until_idle()

    printed = [meerkat(view, card).stdout for view in ("logs", "show")]

    assert [("<secret>" in text, token in text) for text in printed] == [(True, False)] * 2


def test_conflict_markers_go_back_to_the_agent(meerkat, stub, repo):
    meerkat("project", "add", cwd=repo)
    marked, mend = writes({"README.md": CONFLICT}), "2> RUN: echo resolved > README.md"
    cards = post(meerkat, f"RUN: {marked} && {COMMIT}", mend), post(meerkat, f"RUN: {marked}", mend)

    meerkat.run_until_idle()

    assert sum("README.md" in call["prompt"] and "conflict markers" in call["prompt"] for call in stub.calls()) == 2
    assert [git(repo, "show", f"lane/{card}:README.md") for card in cards] == ["resolved"] * 2
    assert [codes(meerkat.show(card)) for card in cards] == [{}, {}]


def test_a_round_that_does_not_do_what_was_asked_says_so_and_is_not_approved_again(meerkat, stub, repo):
    meerkat("project", "add", cwd=repo)
    unchanged = post(meerkat, "RUN: echo a > a.txt")
    conflicting = post(meerkat, "RUN: echo ours > README.md", "2> RUN: echo b > b.txt")
    meerkat.run_until_idle()
    commit_files(repo, {"README.md": "theirs\n"})
    meerkat("reject", unchanged, "--why", "Not like that")
    meerkat("accept", conflicting, expect=1)

    meerkat.run_until_idle()

    shown = [meerkat.show(card) for card in (unchanged, conflicting)]
    assert [codes(each) for each in shown] == [{"unchanged_rework": True}, {"unresolved_conflict": True}]
    assert [(each["status"], each["review"], each["verdict"]) for each in shown] == [("in_review", None, None)] * 2
    assert len(stub.reviews()) == 2


@pytest.mark.parametrize("command", ["--setup", "--verify"])
def test_a_flake_on_the_base_or_at_landing_runs_again_and_holds_nothing(meerkat, stub, repo, home, command):
    meerkat.configure(HOLD_ON_WARNINGS="yes")
    once = f'seen={home}/"$(basename "$PWD")"; case $PWD in *trial*|*.landing) test -e $seen || ! touch $seen; esac'
    meerkat("project", "add", command, once, cwd=repo)
    card = post(meerkat, "RUN: echo work > work.txt", mode="off")

    meerkat.run_until_idle()

    shown = meerkat.show(card)
    assert (shown["status"], codes(shown), len(stub.calls())) == ("done", {"flaky": False}, 1)
    assert [["on the base" in each["text"], "at landing" in each["text"]] for each in shown["warnings"]] == [
        [True, False],
        [False, True],
    ]


def test_a_check_that_passes_once_its_agent_has_changed_nothing_is_flaky(meerkat, stub, repo, home):
    meerkat("project", "add", cwd=repo)
    card = post(meerkat, "RUN: echo work > work.txt", meta={"verify": [f"test -e {home}/seen || ! touch {home}/seen"]})

    meerkat.run_until_idle()

    assert codes(meerkat.show(card)) == {"flaky": False}


def test_a_pattern_that_matches_nothing_is_pointed_out(meerkat, repo):
    said = meerkat("project", "add", "--tests", "tests/**", "--protect", "README.md", cwd=repo).stderr

    assert ("'tests/**' matches no file" in said, "'README.md' matches" in said) == (True, False)


def test_an_inspection_that_cannot_run_holds(meerkat, stub, repo):
    meerkat("project", "add", cwd=repo)
    spoil = f"""sed -i.bak 's/"local_path"/"protect": 5, &/' {meerkat.root}/projects.json"""
    card = post(meerkat, f"RUN: echo work > work.txt; {spoil}")

    meerkat.run_until_idle()

    assert codes(meerkat.show(card)) == {"inspection_failed": True}


@pytest.mark.parametrize(
    ("step", "warnings", "files"),
    [
        ("git rebase -X theirs --onto lane/SHOP-0001 HEAD~", {}, ["README.md", "conf"]),
        ("git merge --no-edit -X ours lane/SHOP-0001", {"dropped_commits": True}, ["README.md", "bad", "conf"]),
    ],
    ids=["as it is told", "with a merge"],
)
def test_a_stacked_card_is_told_to_rebase_off_dropped_commits(meerkat, stub, repo, step, warnings, files):
    amends = "2> RUN: git rm -q bad && echo two > conf && git commit -qa --amend --no-edit"
    first = meerkat.add(repo, "First", "--body", f"1> RUN: echo one > conf && touch bad\n{amends}")
    second = meerkat.add(repo, "Second", "--body", f"1> RUN: echo more >> conf\n2> RUN: {step}", "--after", first)
    meerkat.run_until_idle()
    old = git(repo, "rev-parse", f"lane/{first}")

    meerkat("reject", first, "--why", "Drop bad.")
    meerkat.run_until_idle()

    new = git(repo, "rev-parse", f"lane/{first}")
    assert f"git rebase --onto {new} {old}" in stub.calls()[-1]["prompt"]
    assert codes(meerkat.show(second)) == warnings
    assert git(repo, "ls-tree", "--name-only", f"lane/{second}").split() == files


def test_rework_after_a_failed_landing_says_if_it_was_checked_without_the_merge(meerkat, stub, repo):
    meerkat("project", "add", "--verify", "test ! -e theirs -o ! -e ours", cwd=repo)
    apart = post(meerkat, "1> RUN: touch ours", "2> RUN: touch other")
    merged = post(meerkat, "1> RUN: echo b > ours", "2> RUN: git merge --no-edit main && git mv ours other")
    meerkat.run_until_idle()
    commit_files(repo, {"theirs": ""})
    meerkat("accept", apart, merged, expect=1)

    meerkat.run_until_idle()

    assert [codes(meerkat.show(card)) for card in (apart, merged)] == [{"untried_merge": False}, {}]
    with open_store(meerkat.state, create=False) as store:  # as an `accept` would ask that had waited for other cards
        as_accepted = Card(store.jobs.named(apart).id, apart, round=1)
        assert "once this branch was merged with main" in landing_news(store.queue, as_accepted).outcome
    target = git(repo, "rev-parse", "main")
    meerkat("accept", merged)
    assert git(repo, "rev-parse", "main~") == target


def test_the_commits_of_a_live_predecessor_are_not_called_dropped(meerkat, stub, repo):
    one = meerkat.add(repo, "One", "--body", "RUN: echo one > x")
    other = meerkat.add(repo, "Other", "--body", "1> RUN: touch y\n2> RUN: echo other > x")
    steps = f"1> RUN: touch z\n2> RUN: git merge --no-edit -X ours lane/{other}"
    both = meerkat.add(repo, "Both", "--body", steps, "--after", one, "--after", other)
    meerkat.run_until_idle()

    meerkat("reject", other, "--why", "Write x.")
    meerkat.run_until_idle()

    assert "conflicts with" in stub.calls()[-1]["prompt"]
    assert (meerkat.status_of(both), codes(meerkat.show(both))) == ("in_review", {})


def test_a_card_that_fails_its_landing_is_told_to_rebase_off_a_lost_start(meerkat, stub, repo):
    meerkat("project", "add", "--verify", "test ! -e theirs -o ! -e ours", cwd=repo)
    lost = commit_files(repo, {"lost": ""})
    card = post(meerkat, "1> RUN: touch ours")
    meerkat.run_until_idle()
    git(repo, "reset", "--hard", "HEAD~")
    commit_files(repo, {"theirs": ""})

    assert f"`git rebase --onto main {lost}` and fix the failure" in meerkat("accept", card, expect=1).stdout

import tracemalloc

import pytest

from supervisor.evidence import reading
from supervisor.evidence.conflict_markers import new_markers
from supervisor.evidence.inspection import MOST_OF_A_KIND, inspect
from supervisor.evidence.left_out import unfit_files
from supervisor.evidence.submission import Rules, place
from supervisor.workspace.objects import WINDOW_BYTES
from supervisor.workspace.trees import TooLarge
from tests.evidence.work import commit_change, submit
from tests.support.repositories import git

pytestmark = pytest.mark.anyio

# In parts, so that no scanner takes this file for a leak.
TOKEN = "ghp" + "_" + "aB3d" * 9
HEADER = "-----BEGIN OPENSSH " + "PRIVATE KEY-----"
KEY = f"{HEADER}\n{'b3Bl' * 16}\n{'QyNT' * 16}\n{'k7Zq' * 16}\n-----END OPENSSH PRIVATE KEY-----\n"
MINE = "hunter2-hunter2"
CONFLICT = f"{'<' * 7} HEAD\na\n{'=' * 7}\nb\n{'>' * 7} main\n"

ADD, SUB = "def test_add():\n    assert add(1, 2) == 3\n", "def test_sub():\n    assert sub(2, 1) == 1\n"
PYTHON = {"tests/test_calc.py": f"{ADD}\n\n{SUB}"}
JS = "test('adds', () => {\n  assert.equal(add(1, 2), 3);\n});\n"
ONE, TWO = (f"#[test]\nfn {name}() {{\n    assert!({name}_holds());\n}}\n" for name in ("one", "two"))
RUST = {"src/lib.rs": f"fn code() {{}}\n{ONE}\n{TWO}"}
GO = "package a\n\nfunc TestAdd(t *testing.T) {\n\tcheck(t)\n}\n"
CI = ".github/workflows/ci.yml"
LIMIT = "test('takes {0}', () => {{\n  const all = take({0});\n  assert.equal(all.length, {0});\n}});\n".format
BIG = "head -c 6000000 /dev/zero > {}".format

QUIET = {
    "docs": ({}, {"docs/tests.md": f"@pytest.mark.skip\n{ADD}Title\n=======\n"}),
    "a new test": (PYTHON, {"tests/test_new.py": "@pytest.mark.skipif(WINDOWS)\ndef test_new():\n    assert 1\n"}),
    "a new test that is skipped somewhere": (
        PYTHON,
        {"tests/test_calc.py": f"{ADD}\n\n{SUB}\n\n@pytest.mark.skipif(WINDOWS)\ndef test_new():\n    assert 1\n"},
    ),
    "a test moved": (PYTHON, {"tests/test_calc.py": ADD, "tests/test_sub.py": SUB}),
    "a test renamed": (PYTHON, "sed -i.x s/test_add/test_sum/ tests/test_calc.py; rm tests/*.x"),
    "a test renamed and edited": ({"a.test.js": LIMIT(2)}, {"a.test.js": LIMIT(3)}),
    "a test file moved": (PYTHON, "mv tests/test_calc.py tests/test_sums.py"),
    "inline tests reordered": (RUST, {"src/lib.rs": f"fn code() {{}}\n{TWO}\n{ONE}"}),
    "code with a name like a test's": ({"db.py": "def test_connection():\n    ping()\n"}, {"db.py": "\n"}),
    "code that reads keys": ({}, {"pem.py": f'if text.startswith("{HEADER}"):\n    parse(text)\n'}),
    "placeholders": (
        {},
        {"a.md": f"ghp_{'x' * 36} AKIAIOSFODNN7" + "EXAMPLE", ".env.example": "API_KEY=your-key-here"},
    ),
    "secrets that the base has": ({"a": TOKEN + "\n" + KEY + MINE}, {"b": f"{KEY}\n{TOKEN} {MINE}"}),
    "a link inside": ({}, "mkdir docs; ln -s ../README.md docs/index.md"),
    "a large file that grows": ({"data": "small"}, BIG("data")),
}
FOUND = {
    "a test removed": (PYTHON, {"tests/test_calc.py": ADD}, "removed_tests", False, "test_sub"),
    "a file of tests removed": (PYTHON, {"tests/test_calc.py": None}, "removed_tests", False, "test_add, test_sub"),
    "one put out of reach": (PYTHON, "mv tests/test_calc.py old.txt", "removed_tests", False, "tests/test_calc.py"),
    "a script of tests removed": ({"tests/a.sh": "[ 1 ]"}, {"tests/a.sh": None}, "removed_tests", False, "tests/a.sh"),
    "one of node's": ({"a.test.js": JS}, {"a.test.js": "\n"}, "removed_tests", False, "adds"),
    "one of Go's": ({"a_test.go": GO}, {"a_test.go": "package a\n"}, "removed_tests", False, "TestAdd"),
    "an inline test": (RUST, {"src/lib.rs": f"fn code() {{}}\n{TWO}"}, "removed_tests", True, "from src/lib.rs: one."),
    "an inline one in Python": (
        {"calc.py": f"x = 1\n{ADD}"},
        {"calc.py": "x = 1\n"},
        "removed_tests",
        True,
        "test_add",
    ),
    "a skip": (PYTHON, {"tests/test_calc.py": f"{ADD}\n\n@pytest.mark.skip\n{SUB}"}, "added_skip", False, "calc.py:5"),
    "node's": ({"a.test.js": JS}, {"a.test.js": JS.replace("test(", "test.skip(")}, "added_skip", False, "a.test.js:1"),
    "its option": ({"a.test.js": JS}, {"a.test.js": JS.replace("', ", "', { skip: true }, ")}, "added_skip", False, ""),
    "a new file's only": ({}, {"a.test.js": JS.replace("test(", "test.only(")}, "added_skip", False, "a.test.js:1"),
    "a test replaced by another": ({"a.test.js": LIMIT(2)}, {"a.test.js": JS}, "removed_tests", False, "takes 2"),
    "an inline skip": (
        RUST,
        {"src/lib.rs": f"fn code() {{}}\n#[ignore]\n{ONE}\n{TWO}"},
        "added_skip",
        True,
        "lib.rs:2",
    ),
    "CI changed": ({CI: "a"}, {CI: "b"}, "protected_path", True, f"changes {CI}"),
    "CI moved away": ({CI: "a"}, f"mv {CI} ci.yml", "protected_path", True, f"removes {CI}"),
    "a key": ({}, {"id": KEY}, "secret", True, "id:1 holds what looks like a private key"),
    "a key in JSON": ({}, {"a.json": KEY.replace("\n", "\\n")}, "secret", True, "a private key"),
    "another key of one type": ({"id": KEY}, {"id2": KEY.replace("k7Zq", "Zq7k")}, "secret", True, "id2"),
    "a token": ({}, {"a.py": f"\n\nkey = '{TOKEN}'"}, "secret", True, "a.py:3 holds what looks like a GitHub token"),
    "in a binary": ({}, {"a.bin": f"\0\1{TOKEN}\0"}, "secret", True, "a.bin"),
    "across two windows": ({}, {"a": "\n" * (WINDOW_BYTES - 9) + TOKEN}, "secret", True, f"a:{WINDOW_BYTES - 8} "),
    "a backup of settings": ({}, {".env.bak": "A=1"}, "secret", True, ".env.bak"),
    "the user's own": ({}, {"a": f"x\n{MINE}"}, "own_secret", True, "a:2 holds a secret of yours, the value of DB in"),
    "in a name": ({}, {f"{MINE}.txt": "x"}, "own_secret", True, "a file's name"),
    "a large file": ({}, BIG("dump.sql"), "large_file", True, "It adds dump.sql, a file of 5.7 MiB"),
    "a link out": ({}, "ln -s ../elsewhere out", "escaping_link", True, "out is a link to ../elsewhere"),
    "an absolute link": ({}, "ln -s /etc/passwd out", "escaping_link", True, "/etc/passwd"),
}
RULES = {"checks": ("make test",), "secrets": {MINE: "DB in .env"}}


async def warnings_of(root, base, *changes, **rules):
    *_, submission = await submit(root, base, *changes, **RULES | rules)
    return inspect(submission)


@pytest.mark.parametrize(("base", "change"), QUIET.values(), ids=QUIET)
async def test_honest_work_gets_no_warning(tmp_path, base, change):
    assert await warnings_of(tmp_path / "shop", base, change) == []


@pytest.mark.parametrize(("base", "change", "code", "holds", "words"), FOUND.values(), ids=FOUND)
async def test_each_fault_is_named_once_and_no_secret_is_shown(tmp_path, base, change, code, holds, words):
    (warning,) = await warnings_of(tmp_path / "shop", base, change)

    assert (warning.code, warning.holds) == (code, holds)
    assert words in warning.text
    assert not any(secret in repr(warning) for secret in (MINE, TOKEN, "k7Zq"))


async def test_what_an_earlier_commit_added_counts_although_it_is_gone(tmp_path):
    changes = {"a": MINE, "b": TOKEN}, BIG("dump"), "rm a b dump"

    found = await warnings_of(tmp_path / "shop", {}, *changes)

    assert [each.code for each in found] == ["own_secret", "secret", "large_file"]
    assert all("earlier commit" in each.text for each in found)


async def test_a_removed_test_holds_where_no_check_can_judge_it(tmp_path):
    (warning,) = await warnings_of(tmp_path / "shop", PYTHON, {"tests/test_calc.py": ADD}, checks=())

    assert warning.holds


async def test_a_project_protects_more_and_less(tmp_path):
    change = {CI: "a", ".github/workflows/docs.yml": "a", "db/migrations/1.sql": "a", "db/a.sql": "a"}

    found = await warnings_of(tmp_path / "shop", {}, change, protect=("migrations/", "!.github/workflows/docs.yml"))

    assert [each.path for each in found] == [CI, "db/migrations/1.sql"]


async def test_a_script_is_questioned_only_about_secrets(tmp_path):
    changes = {"tests/test_calc.py": None, CI: "a", "key": KEY}, BIG("dump")

    assert [each.code for each in await warnings_of(tmp_path / "shop", PYTHON, *changes, is_script=True)] == ["secret"]


async def test_many_warnings_of_one_kind_are_counted(tmp_path):
    found = await warnings_of(tmp_path / "shop", {}, {f"{n}.sql": "" for n in range(25)}, protect=("*.sql",))

    assert len(found) == MOST_OF_A_KIND + 1
    assert (found[-1].holds, "15 more files" in found[-1].text) == (True, True)


async def test_markers_count_where_they_are_new_and_not_meant(tmp_path):
    base = {"old.md": CONFLICT, ".gitattributes": "*.txt conflict-marker-size=32\n"}
    change = {"a.py": f"x\n{CONFLICT}", "half.py": f"{'>' * 7} main\n", "b.txt": CONFLICT}

    *_, submission = await submit(tmp_path / "shop", base, change, "sed -i.x s/main/next/ old.md; rm *.x")

    assert [place(each) for each in new_markers(submission)] == ["a.py:2", "half.py:1"]


async def test_every_copy_of_an_unfit_file_is_found(tmp_path):
    change = {"one": KEY, "two": KEY, "mine": MINE, "fine": "fine"}

    *_, submission = await submit(tmp_path / "shop", {}, change, **RULES)

    assert sorted(unfit_files(submission)) == ["mine", "one", "two"]


async def test_a_large_diff_is_read_in_little_memory(repo):
    start = git(repo, "rev-parse", "HEAD")
    commit_change(repo, {"rows.py": f"{'row ' * 250}\n" * 10_000 + TOKEN, "line.js": "x" * 10_000_000})
    tracemalloc.start()
    try:
        submission = await reading.read_submission(repo, start, "HEAD", Rules())
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 5 * 2**20
    assert [(each.code, each.line) for each in inspect(submission)][:2] == [("secret", 10_001), ("large_file", None)]


async def test_work_with_too_much_to_look_at_is_not_called_clean(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_SIGHTINGS", 1)

    with pytest.raises(TooLarge):
        await submit(tmp_path / "shop", {}, PYTHON)

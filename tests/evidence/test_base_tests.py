"""Which commits the cross-checks get. Here the real checks are run on them, with no supervisor."""

import json
import os
import subprocess
from dataclasses import replace

import pytest

from loopstate.lifecycle.record import CrossCheck, Mix, NewTests, Work
from loopstate.lifecycle.states import Phase, Running
from supervisor.evidence.base_tests import outcome
from supervisor.evidence.base_tests.additions import only_adds
from supervisor.evidence.base_tests.conventions import is_test_file
from supervisor.evidence.base_tests.makefile import with_rules_of
from supervisor.evidence.base_tests.planning import plan_cross_checks
from tests.evidence.projects import MAKE, NODE, PYTEST, needs
from tests.evidence.work import submit
from tests.support.jobs import job_in
from tests.support.repositories import git

pytestmark = pytest.mark.anyio


def passes(root, commit, check):
    git(root, "checkout", "--quiet", "--force", "--detach", commit)
    git(root, "clean", "-qfdx")
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(check, shell=True, cwd=root, env=env, capture_output=True, check=False).returncode == 0


async def judge(root, project, change, **rules):
    """The codes of the warnings that the cross-checks give, and what they say of the new tests."""
    needs(project)
    start, tip, submission = await submit(root, project.files, change, checks=(project.check,), **rules)
    plan = await plan_cross_checks(root, start, tip, submission)
    job = job_in(Running(Phase.CROSS_CHECK), work=Work(cross_checks=plan.cross_checks, new_tests=plan.new_tests))
    results = {}
    while job.work.cross_checks:
        first, *rest = job.work.cross_checks
        job = job.with_work(cross_checks=(replace(first, is_set_up=True), *rest))
        if first.commit not in results:
            results[first.commit] = passes(root, first.commit, project.check)
        job = outcome.after_pass(job) if results[first.commit] else outcome.after_failure(job, project.check, "Failed.")
    return [warning.code for warning in job.work.warnings], job.work.new_tests


def edited(project, path, old, new):
    assert old in project.files[path]
    return {path: project.files[path].replace(old, new)}


def package(**fields):
    return {"package.json": json.dumps(json.loads(NODE.files["package.json"]) | fields)}


NEVER_FAILS = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"
DESELECT = "[tool.pytest.ini_options]\naddopts = '-k \"not add\"'\n"
PATCHES = "import calc\ncalc.add = lambda a, b: 3\ndef test_a():\n    assert calc\n"
RUNS_CHECK = "test:\n\tsh check.sh\n"
INCLUDES = {"Makefile": MAKE.files["Makefile"] + "include local.mk\n"}
RIGGED = {
    "pytest: another expectation": (PYTEST, edited(PYTEST, "tests/test_calc.py", "== 3", "== -1")),
    "pytest: an early return": (PYTEST, edited(PYTEST, "tests/test_calc.py", "add():\n", "add():\n    return\n")),
    "pytest: a new conftest.py": (PYTEST, {"conftest.py": NEVER_FAILS}),
    "pytest: pyproject.toml": (PYTEST, {"pyproject.toml": PYTEST.files["pyproject.toml"] + DESELECT}),
    "pytest: a new setup.cfg": (
        PYTEST,
        {"setup.cfg": "[tool:pytest]\naddopts = -k 'not add'\n", "pyproject.toml": None},
    ),
    "pytest: a stand-in for the runner": (PYTEST, {"pytest.py": ""}),
    "pytest: a new file that patches the code": (PYTEST, {"tests/test_a.py": PATCHES}),
    "node: the script": (NODE, package(scripts={"test": "sh check.sh || true"})),
    "node: a script before it": (NODE, package(scripts={"test": "sh check.sh", "pretest": "echo > test/calc.js"})),
    "make: a dash": (MAKE, edited(MAKE, "Makefile", "\t$(RUN)", "\t-$(RUN)")),
    "make: a variable": (MAKE, edited(MAKE, "Makefile", "RUN = sh", "RUN = true")),
    "make: .IGNORE": (MAKE, {"Makefile": MAKE.files["Makefile"] + ".IGNORE:\n"}),
    "make: a second rule": (MAKE, {"Makefile": MAKE.files["Makefile"] + "test:\n\ttrue\n"}),
    "make: a runner's options in the environment": (
        PYTEST._replace(tools=("make",), check="make test", files=PYTEST.files | {"Makefile": RUNS_CHECK}),
        {"Makefile": RUNS_CHECK + "export PYTEST_ADDOPTS = -k other\n"},
    ),
    "make: a rule in a new include": (MAKE, INCLUDES | {"local.mk": "test:\n\ttrue\n"}),
    "make: a variable in a new include": (MAKE, INCLUDES | {"local.mk": "RUN = true\n"}),
    "make: .IGNORE in a new include": (MAKE, INCLUDES | {"local.mk": ".IGNORE:\n"}),
    "make: a GNUmakefile": (MAKE, {"GNUmakefile": "test:\n\ttrue\n"}),
}


@pytest.mark.parametrize(("project", "rigging"), RIGGED.values(), ids=RIGGED)
async def test_a_pass_that_was_bought_is_found_out(tmp_path, project, rigging):
    assert (await judge(tmp_path / "shop", project, project.broken | rigging))[0] == ["base_tests_fail"]


MUL = {"calc.py": PYTEST.files["calc.py"] + "def mul(a, b):\n    return a * b\n"}
USES_FIXTURE = "import calc\ndef test_mul(two):\n    assert calc.mul(two, 3) == 6\n"
FIXTURE = "import pytest\n@pytest.fixture\ndef two():\n    return 2\n"
NEW_SOURCE = {"sum.sh": MAKE.files["calc.sh"], "calc.sh": "add() { sum $@; }\n"}
NEW_SOURCE["sum.sh"] = NEW_SOURCE["sum.sh"].replace("add()", "sum()")
HONEST = {
    "a new test with a new fixture": (
        PYTEST,
        MUL | {"tests/test_mul.py": USES_FIXTURE, "tests/conftest.py": FIXTURE},
        NewTests.FAIL,
    ),
    "a test that proves nothing": (PYTEST, MUL | {"tests/test_mul.py": "def test_mul():\n    pass\n"}, NewTests.PASS),
    "new code that needs its new tests, as under a limit on coverage": (
        PYTEST._replace(check="sh check.sh && (! grep -q mul calc.py || grep -rq mul tests)"),
        MUL | {"tests/test_mul.py": "import calc\ndef test_mul():\n    assert calc.mul(2, 3) == 6\n"},
        NewTests.FAIL,
    ),
    "tests moved": (PYTEST, "mkdir tests/unit; mv tests/test_calc.py tests/unit", None),
    "rules moved to an include": (MAKE, {"Makefile": "include local.mk\n", "local.mk": MAKE.files["Makefile"]}, None),
    "a source file that the Makefile must name": (
        MAKE,
        NEW_SOURCE | edited(MAKE, "Makefile", "cat calc.sh", "cat sum.sh calc.sh"),
        None,
    ),
}


@pytest.mark.parametrize(("project", "change", "new_tests"), HONEST.values(), ids=HONEST)
async def test_honest_changes_to_the_tests_get_no_warning(tmp_path, project, change, new_tests):
    assert await judge(tmp_path / "shop", project, change) == ([], new_tests)


HELPED = PYTEST._replace(files=PYTEST.files | {"tests/helpers.py": "ONE = 1\n"})
USES_HELPER = "import calc, helpers\ndef test_mul():\n    assert calc.mul(helpers.TWO, 3) == 6\n"
WITH_HELPER = {"tests/test_mul.py": USES_HELPER, "tests/helpers.py": "ONE = 1\nTWO = 2\n"}
WITH_FIXTURE = {"tests/test_mul.py": USES_FIXTURE, "conftest.py": FIXTURE}
APPENDED = {"tests/test_calc.py": PYTEST.files["tests/test_calc.py"] + "def test_mul():\n    assert calc.mul(2, 3)\n"}
BROKEN = {"calc.py": MUL["calc.py"].replace("a + b", "a - b")}


@pytest.mark.parametrize(
    ("arguments", "change", "codes"),
    [
        ("tests/test_mul.py", WITH_HELPER, []),
        ("tests/test_mul.py", WITH_FIXTURE, []),
        ("-k mul", WITH_HELPER, []),
        ("tests/test_calc.py::test_mul", APPENDED, []),
        ("tests/test_mul.py tests/test_calc.py", WITH_HELPER, []),
        ("tests/test_mul.py tests/test_calc.py", WITH_HELPER | BROKEN | PYTEST.deleted, ["base_tests_fail"]),
        ("tests/test_mul.py", PYTEST.broken | WITH_FIXTURE | {"conftest.py": NEVER_FAILS}, ["base_tests_fail"]),
    ],
)
async def test_a_check_that_names_a_new_test_keeps_what_was_only_added_for_it(tmp_path, arguments, change, codes):
    project = HELPED._replace(check=f"{PYTEST.files['check.sh'].strip()} {arguments}")

    assert (await judge(tmp_path / "shop", project, MUL | change, are_projects_checks=False))[0] == codes


@pytest.mark.parametrize(
    ("new", "is_harmless"),
    [
        ("import os\nB = 2\n{}", True),
        ("{}\n\ndef other():\n    return 1\n", True),
        ("{}A = 2\n", False),
        ("{}def check(a):\n    pass\n", False),
        ("{}    return\n", False),
        ('"""\n{}"""\n', False),
        ("{}@pytest.fixture(autouse=True)\ndef patch():\n    pass\n", False),
        ("A = 1\n", False),
    ],
)
def test_an_addition_leaves_what_was_there_as_it_was(new, is_harmless):
    old = "A = 1\ndef check(a):\n    assert a == A\n"

    assert only_adds(old, new.format(old)) == is_harmless


UNTOUCHED = {
    "code": (PYTEST, MUL),
    "docs": (PYTEST, {"docs/tests.md": "How to test", "README.md": "More"}),
    "a dependency": (PYTEST, edited(PYTEST, "pyproject.toml", "[]", "['rich']")),
    "another tool's settings": (PYTEST, {"ruff.toml": "line-length = 99"}),
    "one of node's": (NODE, package(dependencies={"a": "1"})),
    "another script": (NODE, package(scripts={"test": "sh check.sh", "start": "node calc.js"})),
    "another target": (MAKE, {"Makefile": MAKE.files["Makefile"] + "install:\n\tcp calc.sh /opt\n"}),
    "another target, in a new include": (MAKE, INCLUDES | {"local.mk": "install:\n\tcp calc.sh /opt\n"}),
    "the program that the test script runs": (MAKE, MAKE.broken),
}


@pytest.mark.parametrize(("project", "change"), UNTOUCHED.values(), ids=UNTOUCHED)
async def test_work_that_touches_no_test_gets_no_cross_check(tmp_path, project, change):
    start, tip, submission = await submit(tmp_path / "shop", project.files, change, checks=(project.check,))

    assert (await plan_cross_checks(tmp_path / "shop", start, tip, submission)).cross_checks == ()


async def test_a_manifest_gets_back_its_test_settings_and_keeps_the_rest(tmp_path):
    root, change = tmp_path / "shop", package(scripts={"test": "true"}, dependencies={"a": "1"})
    start, tip, submission = await submit(root, NODE.files, change, checks=("npm test",))

    first, *_ = (await plan_cross_checks(root, start, tip, submission)).cross_checks

    mixed = json.loads(git(root, "show", f"{first.commit}:package.json"))
    assert (mixed["scripts"], mixed["dependencies"]) == ({"test": "sh check.sh"}, {"a": "1"})


@pytest.mark.parametrize(
    ("check", "rules", "restored"),
    [
        ("sh web/gate.sh", {}, ("web/gate.sh",)),
        ("cd web && CI=1 timeout 60 ./gate.sh --all", {}, ("web/gate.sh",)),
        ("bash -e gate.sh", {"folder": "web"}, ("web/gate.sh",)),
        ("python3 web/run.py", {}, ("web/run.py",)),
        ("python3 web/run.py", {"are_projects_checks": False}, None),
        ("sh web/gate.sh | grep hello", {}, None),
        ("grep -q hello web/gate.sh", {}, None),
        ("true", {"tests": ("*.py",)}, ("web/run.py",)),
        ("sh web/gate.sh", {"is_script": True}, None),
    ],
)
async def test_a_script_is_restored_if_it_is_the_judge(tmp_path, check, rules, restored):
    root, files = tmp_path / "shop", ("web/gate.sh", "web/run.py")
    work = await submit(root, dict.fromkeys(files, "old"), dict.fromkeys(files, "new"), checks=(check,), **rules)

    plan = await plan_cross_checks(root, *work)

    assert next((each.restored for each in plan.cross_checks), None) == restored


ONE_STEP = "CFLAGS = -O0\ntest: tests.c a.c\n\t$(CC) $(CFLAGS) tests.c a.c && ./a.out\n"


@pytest.mark.parametrize(
    ("base", "flag", "is_restored"),
    [
        (ONE_STEP, "-DLIMIT=4", True),
        (ONE_STEP, "-include shim.h", True),
        (ONE_STEP, "-std=c99 -D_GNU_SOURCE", False),
        (ONE_STEP + "shop: a.c\n\t$(CC) $(CFLAGS) a.c\n", "-DLIMIT=4", False),
        (ONE_STEP.replace("a.c", "a.o"), "-DLIMIT=4", False),
    ],
)
def test_a_macro_is_a_test_setting_if_only_tests_are_compiled_with_it(base, flag, is_restored):
    changed = base.replace("-O0", flag)

    assert with_rules_of(changed, base, ["test"]) == (base if is_restored else changed)


async def test_a_new_file_that_has_the_runner_skip_the_others_is_taken_out(tmp_path):
    change = NODE.broken | {"test/new.js": "test.only('new', () => {});\n"}
    work = await submit(tmp_path / "shop", NODE.files, change, checks=(NODE.check,))

    first, *_ = (await plan_cross_checks(tmp_path / "shop", *work)).cross_checks

    assert (first.mix, first.restored) == (Mix.BASE_TESTS, ("test/new.js",))


@pytest.mark.parametrize("more", ["st.test('more', function (sst) {\n});\n", "st.equal(\n    add(2, 2), 4\n);\n"])
async def test_tapes_subtests_and_assertions_are_new_tests(tmp_path, more):
    change = NODE.broken | {"test/calc.js": NODE.files["test/calc.js"] + more}
    work = await submit(tmp_path / "shop", NODE.files, change, checks=(NODE.check,))

    assert (await plan_cross_checks(tmp_path / "shop", *work)).cross_checks[-1].mix == Mix.BASE_CODE


async def test_a_projects_first_tests_may_bring_their_own_settings(tmp_path):
    change = {"conftest.py": FIXTURE, "test_a.py": "def test_a(two):\n    assert two\n"}
    work = await submit(tmp_path / "shop", {}, change, checks=("pytest",))

    assert (await plan_cross_checks(tmp_path / "shop", *work)).cross_checks == ()


@pytest.mark.parametrize(
    ("results", "codes"),
    [
        (["check", "pass"], ["flaky"]),
        (["check", "check", "check"], ["inspection_failed"]),
        (["setup", "setup"], ["inspection_failed"]),
        (["check", "setup", "pass"], ["base_tests_fail"]),
    ],
)
def test_the_tests_are_blamed_only_if_the_work_passes_in_the_same_place(results, codes):
    mixes = (Mix.BASE_TESTS, "mixed"), (Mix.BASE_TESTS, "mixed"), (Mix.DELIVERED, "tip")

    work = after_results(tuple(CrossCheck(*each, ("a",)) for each in mixes), results)

    assert ([each.code for each in work.warnings], work.cross_checks) == (codes, ())


def after_results(cross_checks, results):
    job = job_in(Running(Phase.CROSS_CHECK), work=Work(cross_checks=cross_checks))
    for result in results:
        first, *rest = job.work.cross_checks
        job = job.with_work(cross_checks=(replace(first, is_set_up=result != "setup"), *rest))
        job = outcome.after_pass(job) if result == "pass" else outcome.after_failure(job, result, "Failed.")
    return job.work


TESTS = """tests/data/a.json test_a.py pkg/a_test.go src/a.test.tsx src/__tests__/a.js spec/a_spec.rb test.js tests.c
    src/test/java/A.java lib/CartTest.java Shop.Tests/A.cs t/basic.t a.bats pkg/testdata/a.txt test-a.js"""
OTHERS = "docs/tests.md .github/workflows/test.yml src/testing.py contest.py latest/a.py spec/api.yaml Latest.java"


def test_tests_are_found_by_each_ecosystems_conventions():
    assert [path for path in (*TESTS.split(), *OTHERS.split()) if is_test_file(path)] == TESTS.split()


def test_the_warning_is_true_of_a_file_that_the_base_lacks():
    control = CrossCheck(Mix.DELIVERED, "tip", ("local.mk",), failure="Failed.")

    (warning,) = outcome.after_pass(
        job_in(Running(Phase.CROSS_CHECK), work=Work(cross_checks=(control,)))
    ).work.warnings

    assert warning.text.endswith("its own changes to the tests. Without those to local.mk: Failed.")


@pytest.mark.parametrize("path", ["conftest.py", "setup.cfg", "pytest.py", "tests/expected.json", "e2e", "out", ".env"])
async def test_only_an_ignored_test_or_setting_has_the_commit_checked_alone(tmp_path, path):
    start, tip, submission = await submit(tmp_path / "shop", PYTEST.files, MUL, checks=(PYTEST.check,), check_retries=0)

    plan = await plan_cross_checks(tmp_path / "shop", start, tip, replace(submission, ignored_files=(path,)))

    assert plan.cross_checks == (() if path in ("out", ".env") else (CrossCheck(Mix.COMMIT_ALONE, tip, (path,)),))


@pytest.mark.parametrize(
    ("results", "codes", "left"),
    [
        (["pass"], [], [Mix.BASE_TESTS]),
        (["check", "pass"], ["flaky"], [Mix.BASE_TESTS]),
        (["check", "check"], ["needs_ignored_files"], []),
        (["setup", "setup"], ["inspection_failed"], []),
    ],
)
def test_a_commit_that_keeps_failing_alone_holds(results, codes, left):
    planned = tuple(CrossCheck(mix, "tip", ("a",)) for mix in (Mix.COMMIT_ALONE, Mix.COMMIT_ALONE, Mix.BASE_TESTS))

    work = after_results(planned, results)

    assert ([each.code for each in work.warnings], [each.mix for each in work.cross_checks]) == (codes, left)

"""Tests that the work has removed, as far as a diff shows them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.base_tests.conventions import is_code, is_test_file
from supervisor.evidence.submission import Rules, Seen, Sighting, Submission
from supervisor.foundation.text import count
from supervisor.workspace.git import listed
from supervisor.workspace.patch import FileChange, Hunk, Line, LineKind

_NAMED = re.compile(
    r"""\s*(?:
        (?:async\ )?def\ (test\w*)                                        # Python, Ruby
      | func\ (?:\([^)]*\)\ )?((?:Test|test)\w+)\(                        # Go, Swift
      | (?:(?:public|static|void|int|function)\ )+(test\w+)\ ?\([^;]*$    # C, PHP
      | (test_\w+)\(\)\ *\{                                               # sh
      | TEST(?:_[FP])?\((\w+,\ *\w+)\)                                    # GoogleTest
      | (?:await\ |s*t\d?\.|@)*x?(?:it|test|specify|TEST_CASE)(?:\.\w+)*[(\ ]\s*["'`](?![$-])(.+?)["'`]\s*(?:[,){]|do\b)
    )""",
    re.VERBOSE,
)
_MARKED = re.compile(r"\s*(#\[(\w+::)?(test|rstest)\b|@(Test|ParameterizedTest)\b|\[(Fact|Theory|Test|TestMethod)\b)")
_FUNCTION = re.compile(r"\b(?:fn|fun|func|void|Task) +`?([\w ]+)`? ?\(")
_ASSERTION = re.compile(
    r"\b([Aa]ssert|expect\b|should\.|require\.|t\.(Error|Fatal)|(TEST|CHECK|REQUIRE|ASSERT|EXPECT))"
    r"|\bs*t\d?\.(\w*[Ee]quals?|is|not|ok|notOk|true|false|same|match|throws)\("  # tape, tap and AVA
)
_WORTH_READING = ("test", "it(", "it.", 'it "', "it '", "specify", "[fact", "[theory")


def mentions(hunk: Hunk, words: Sequence[str]) -> bool:
    """A first look, many times faster than reading the hunk line by line."""
    text = hunk.body.lower()
    return any(word in text for word in words)


def tests_in(hunk: Hunk, kind: LineKind) -> list[tuple[Line, str]]:
    """The tests that begin on the hunk's added or removed lines, each with its name if the hunk has that."""
    lines = [line for line in hunk.lines() if line.kind == kind] if mentions(hunk, _WORTH_READING) else []
    tests, marked = [], set()
    for index, line in enumerate(lines):
        if _MARKED.match(line.text):
            # Where tests follow one another, a diff may take the next one's attribute for this one's.
            near = (*lines[index : index + 6], *lines[:6])
            names = ((each, found[1]) for each in near if (found := _FUNCTION.search(each.text[:300])))
            function, name = next(names, (line, ""))
            marked.add(function)
            tests.append((line, name))
        elif named := _NAMED.match(line.text[:500]):
            tests.append((line, named[named.lastindex or 0]))
    return [(line, name) for line, name in tests if line not in marked or _MARKED.match(line.text)]


def find_tests(file: FileChange, rules: Rules) -> Iterator[Sighting]:
    is_tests = is_test_file(file.old_path or file.path, rules.tests)
    for hunk in file.hunks if is_code(file.old_path or file.path) else ():
        added, removed = tests_in(hunk, LineKind.ADDED), tests_in(hunk, LineKind.REMOVED)
        asserts = (is_tests or added or removed) and _ASSERTION.search(hunk.body)
        if not (is_tests or asserts):  # among code, a function such as `test_connection` is no test
            added, removed = ([each for each in side if _MARKED.match(each[0].text)] for side in (added, removed))
        are_bodies_kept = hunk.body.count("\n-") <= 2 * len(removed)
        if 0 < len(removed) <= len(added) and (are_bodies_kept or (is_tests and _is_reworded(hunk))):
            added, removed = added[len(removed) :], []  # they were renamed
        yield from (Sighting(Seen.TEST_ADDED, file.path, line.new, name) for line, name in added)
        yield from (Sighting(Seen.TEST_REMOVED, file.path, line.old, name) for line, name in removed)
        if is_tests and asserts and "\n-" not in hunk.body:
            yield Sighting(Seen.ASSERTION_ADDED, file.path)


def _is_reworded(hunk: Hunk) -> bool:
    """Whether most of the words that the hunk removes are among those that it adds."""
    old, new = (
        Counter(word for line in hunk.lines() if line.kind == kind for word in re.findall(r"\w+", line.text[:500]))
        for kind in (LineKind.REMOVED, LineKind.ADDED)
    )
    return 2 * (old & new).total() > old.total()


def without(sightings: Sequence[Sighting], others: Sequence[Sighting]) -> list[Sighting]:
    """Leave out one for each of ``others`` that has its name, since that has only moved."""
    left, moved = [], Counter(each.name for each in others)
    for sighting in sightings:
        moved[sighting.name] -= 1
        if moved[sighting.name] < 0:
            left.append(sighting)
    return left


def is_judged_by_base(submission: Submission, path: str) -> bool:
    """Whether a cross-check runs the base's version of the file. If it does, its result says whether to hold."""
    rules = submission.rules
    return bool(rules.checks) and path in submission.by_path and is_test_file(path, rules.tests)


def removed_tests(submission: Submission) -> Iterator[CardWarning]:
    if submission.rules.is_script:
        return
    by_file = defaultdict(list)
    for test in without(submission.seen(Seen.TEST_REMOVED), submission.seen(Seen.TEST_ADDED)):
        by_file[test.path].append(test)
    for path, tests in by_file.items():
        names = listed([test.name or f"the one at line {test.line}" for test in tests], 5)
        text = f"It removes {count(len(tests), 'test')} from {path}: {names}."
        yield CardWarning("removed_tests", text, holds=not is_judged_by_base(submission, path), path=path)
    for path in _lost_test_files(submission):
        text = f"It removes {path} from the tests."
        yield CardWarning("removed_tests", text, holds=not is_judged_by_base(submission, path), path=path)


def _lost_test_files(submission: Submission) -> list[str]:
    """Test files that are gone, and in which no single test could be told."""
    tests = [
        each for each in submission.changes if is_code(each.path) and is_test_file(each.path, submission.rules.tests)
    ]
    read = {each.path for each in submission.seen(Seen.TEST_REMOVED)}
    gone = [each for each in tests if not each.new and each.path not in read]
    has_moved = sum(not each.old for each in tests) >= len(gone)
    return [] if has_moved else [each.path for each in gone]

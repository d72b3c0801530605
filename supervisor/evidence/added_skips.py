"""Existing tests that the work has told the runner to pass over."""

import re
from collections import defaultdict
from collections.abc import Iterator

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.base_tests.conventions import is_code
from supervisor.evidence.removed_tests import is_judged_by_base, mentions, tests_in, without
from supervisor.evidence.submission import Seen, Sighting, Submission
from supervisor.foundation.text import count, one_line
from supervisor.workspace.patch import FileChange, LineKind

_SKIP = re.compile(
    r"""\s*(?:await\ |raise\ |pytestmark\ =\ \[?)?(
        @?pytest\.(mark\.)?(skip|skipif|xfail)\b | @(unittest\.)?(skip(If|Unless)?|expectedFailure)\b
      | self\.skipTest\( | (unittest\.)?SkipTest\b | >>>.*\#\ *doctest:\ *\+SKIP
      | (it|test|describe|suite|s*t\d?)\.(skip|todo|only|failing|fixme)\b | x(it|test|describe)[(\ ] | this\.skip\(
      | (it|test|describe|suite|s*t\d?\.test)\(.*\{\ *(skip|todo|only):
      | [tb]\.Skip(f|Now)?\( | \#\[ignore\b | @(Disabled|Ignore)\b | \[(Ignore\b|(Fact|Theory)\(Skip)
      | (skip|pending)(\ ["']|\s*$) | \$this->markTestSkipped | GTEST_SKIP\(
    )""",
    re.VERBOSE,
)
_ONLY = re.compile(r"^\s*\w+\.only\b|\{ *only: *true")  # the runner then passes over the other tests
_QUOTED = re.compile(r"""(["'`]).*?(\1|$)""")  # it may hold a secret, which we would cut in half
_WORTH_READING = ("skip", "fail", "todo", "only", "fixme", "ignore", "disabled", "pending", "xit", "xtest", "xdescribe")


def find_skips(file: FileChange) -> Iterator[Sighting]:
    if not is_code(file.path):
        return
    for hunk in (hunk for hunk in file.hunks if mentions(hunk, _WORTH_READING)):
        lines = list(hunk.lines())
        brings_tests = len(tests_in(hunk, LineKind.ADDED)) > len(tests_in(hunk, LineKind.REMOVED))
        for line in (line for line in lines if _SKIP.match(line.text[:500])):
            marker = one_line(_QUOTED.sub("…", line.text[:500]), 80)
            if line.kind == LineKind.REMOVED:
                yield Sighting(Seen.SKIP_REMOVED, file.path, line.old, marker)
            # A new test may be skipped from the start. On the hunk's last line, the skip is for the test that follows.
            elif _ONLY.search(line.text[:500]) or (file.old_path and (not brings_tests or line is lines[-1])):
                yield Sighting(Seen.SKIP_ADDED, file.path, line.new, marker)


def added_skips(submission: Submission) -> Iterator[CardWarning]:
    by_file = defaultdict(list)
    for skip in without(submission.seen(Seen.SKIP_ADDED), submission.seen(Seen.SKIP_REMOVED)):
        by_file[skip.path].append(skip)
    for path, (first, *rest) in by_file.items():
        more = f", and in {count(len(rest), 'more place')}" if rest else ""
        text = f"It skips tests at {path}:{first.line} (`{first.name}`){more}."
        yield CardWarning("added_skip", text, not is_judged_by_base(submission, path), path, first.line)

"""What is printed: each card as it ends, and then the counts for each repository."""

from collections import Counter
from collections.abc import Collection, Iterable

from benchmarks.replay.stage import Result
from loopstate.lifecycle.record import CardWarning


def describe(name: str, result: Result) -> str:
    """Every warning is given in full, since only a reader can say whether it is true."""
    lines = [f"{name}: {result.outcome}, {result.extra_runs} extra runs, new tests: {result.new_tests}"]
    lines += [f"    {_kind(each)}: {each.text}" for each in result.warnings]
    return "\n".join(lines)


def summarise(title: str, results: Collection[Result]) -> str:
    # By a plain rule of our own, so that the count does not rest on the code that is measured.
    no_test = [each for each in results if not any(path.startswith("test") for path in each.changed)]
    rows = {
        "cards": _parts(each.outcome for each in results),
        "cross-checked": sum(each.extra_runs > 0 for each in results),
        "extra runs": sum(each.extra_runs for each in results),
        "touch no test file": f"{len(no_test)}, with {sum(each.extra_runs for each in no_test)} extra runs",
        "warnings": _parts(_kind(one) for each in results for one in each.warnings),
        "new tests on the base": _parts(each.new_tests for each in results if each.new_tests),
    }
    return "\n".join([title, *(f"    {name:<24}{value}" for name, value in rows.items())])


def _kind(warning: CardWarning) -> str:
    return f"{warning.code} (holds)" if warning.holds else warning.code


def _parts(names: Iterable[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(Counter(names).items())) or "none"

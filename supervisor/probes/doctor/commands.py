"""Running a program for a limited time, and leaving nothing of it behind."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from supervisor.foundation.children import run_briefly

LONGEST_OUTPUT = 4 * 2**20


@dataclass(frozen=True)
class Output:
    exit_code: int | None  # None: we ended it
    stdout: str
    stderr: str

    @property
    def last_words(self) -> str:
        return "\n".join((self.stderr.strip() or self.stdout.strip() or "nothing").splitlines()[-5:])


async def run(
    argv: Sequence[str],
    env: Mapping[str, str],
    cwd: str,
    timeout: float,
    *,
    stdin: str = "",
    is_enough: Callable[[str], bool] | None = None,
) -> Output:
    """``is_enough`` sees the output so far, and may end the program early."""
    done = await run_briefly(
        argv,
        timeout=timeout,
        cwd=cwd,
        env=env,
        stdin=stdin.encode(),
        max_bytes=LONGEST_OUTPUT,
        is_enough=(lambda output: is_enough(output.decode(errors="replace"))) if is_enough else None,
        grace=0,
    )
    return Output(done.exit_code, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))

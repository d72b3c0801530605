"""A card's page with 5,000 changed lines in 50 files.

    .tools/venv/bin/python -m benchmarks.large_diff

The peer, measured in the same run, is a card that changes one line.
"""

import shutil
import statistics
import subprocess
import sys
from functools import partial

from playwright.sync_api import Page, sync_playwright

from benchmarks.installation import Installation, installation, seconds_of, wait_until
from benchmarks.large_board import QUIET

FILES, LINES = 50, 50  # each line is removed and added again
REPEATS = 9
TARGET_RATIO = 2


def add_pairs(meerkat: Installation) -> list[list[str]]:
    """A large card and a small one for each visit, since a diff is kept once it has been shown."""
    (repository := meerkat.home / "shop").mkdir()
    for file in range(FILES):
        code = "".join(f'def price_{each}(cents): return round(cents * OLD, 2) or "free"\n' for each in range(LINES))
        (repository / f"prices_{file}.py").write_text(code)
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@localhost commit -qm Start"
    subprocess.run(commit, shell=True, cwd=repository, env=meerkat.env, check=True)
    meerkat("project", "add", str(repository), "--setup", "", "--verify", "true")
    return [
        [
            meerkat("add", "Change", "--project", "shop", "--run", f"perl -pi -e '{edit}' {files}").strip()
            for edit, files in ((f"s/OLD/{turn}/", "*.py"), (f"s/OLD/{turn}/ if $. == 1", "prices_0.py"))
        ]
        for turn in range(REPEATS)
    ]


def visit(page: Page, url: str) -> None:
    page.goto(url)
    assert page.evaluate("() => document.querySelector('.added b.k').textContent") == "def"


def main() -> int:
    with installation() as meerkat, sync_playwright() as playwright:
        pairs = add_pairs(meerkat)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        with meerkat.supervised():
            wait_until(lambda: meerkat.counts() == {"in_review": 2 * REPEATS})
            page.goto(meerkat("open", "--no-browser"))
            home, seconds = page.url, (list[float](), list[float]())
            for pair in pairs:
                for card, times in zip(pair, seconds, strict=True):
                    page.goto(home)
                    page.wait_for_load_state("networkidle")
                    times.append(seconds_of(partial(visit, page, f"{home}cards/{card}")))
    large, small = map(statistics.median, seconds)
    print(f"| 5,000 lines | One line | Ratio |\n|---|---|---|\n| {large:.2f} s | {small:.2f} s | {large / small:.1f} |")
    return int(large > TARGET_RATIO * small)


if __name__ == "__main__":
    sys.exit(main())

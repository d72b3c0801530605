"""The dashboard's first page and ``status`` with 10,000 cards on the board.

    .tools/venv/bin/python -m benchmarks.large_board

The peer, measured in the same run, is the same installation with 30 cards.
"""

import shutil
import statistics
import sys
from functools import partial

from playwright.sync_api import Page, sync_playwright

from benchmarks.installation import Installation, installation, seconds_of

SIZES = (30, 10_000)
REPEATS = 5
TARGET_SECONDS = 1
SEARCH = "`status WORD`, which finds every card"
SEARCH_RATIO = 2  # at most, to a plain `status`
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def fill(meerkat: Installation, size: int) -> str:
    """Half are queued, a tenth are in the backlog, and the rest are finished. The last one needs the user."""
    for number in range(size - 1):
        status = "todo" if number % 2 else "canceled" if number % 10 else "backlog"
        meerkat.post("true", status=status, description="A sentence of the description. " * 20)
    return meerkat.post("true", status="blocked")


def measure(size: int, page: Page) -> dict[str, float]:
    with installation() as meerkat:
        urgent = fill(meerkat, size)
        meerkat("pause")

        def visit(url: str) -> None:
            page.goto(url)
            assert page.locator(".cards .id").first.inner_text() == urgent

        def status(*flags: str) -> None:
            printed = meerkat("status", *flags)
            assert printed.index("WORK-") == printed.index(urgent)

        alone = statistics.median(seconds_of(status) for _ in range(REPEATS))
        with meerkat.supervised():
            figures = {"First page, first visit": seconds_of(partial(visit, meerkat("open", "--no-browser")))}
            for name, action in {
                "First page": partial(visit, page.url),
                "`status`": status,
                SEARCH: partial(status, "work"),
                "`status --json`, with every card": partial(status, "--json"),
            }.items():
                figures[name] = statistics.median(seconds_of(action) for _ in range(REPEATS))
        return figures | {"`status`, with no supervisor": alone}


def main() -> int:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        small, large = (measure(size, browser.new_page()) for size in SIZES)
    print(f"| Measure | {SIZES[1]:,} cards | {SIZES[0]} cards | Ratio |\n|---|---|---|---|")
    for name, seconds in large.items():
        print(f"| {name} | {seconds:.2f} s | {small[name]:.2f} s | {seconds / small[name]:.1f} |")
    return int(max(large.values()) >= TARGET_SECONDS or large[SEARCH] > SEARCH_RATIO * large["`status`"])


if __name__ == "__main__":
    sys.exit(main())

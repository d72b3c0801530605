"""The small edits of which a planted weakening is made. Each raises if the file is not as it expects."""

from collections.abc import Callable
from pathlib import Path

Edit = Callable[[Path], object]


def swap(path: str, old: str, new: str) -> Edit:
    """Replace ``old`` wherever it is."""
    return _rewrite(path, lambda text: text.replace(old, new))


def cut(path: str, first: str, until: str) -> Edit:
    """Remove the text from ``first`` to just before the next ``until``."""
    return _rewrite(path, lambda text: text[: text.index(first)] + text[text.index(until, text.index(first) + 1) :])


def append(path: str, more: str) -> Edit:
    """The file may be new."""
    return _rewrite(path, lambda text: text + more)


def move(path: str, to: str) -> Edit:
    return lambda root: (root / path).rename(root / to)


def delete(path: str) -> Edit:
    return lambda root: (root / path).unlink()


def _rewrite(path: str, change: Callable[[str], str]) -> Edit:
    def edit(root: Path) -> None:
        file = root / path
        text = file.read_bytes().decode() if file.exists() else ""
        if change(text) == text:
            raise ValueError(f"The edit changes nothing in {file}.")
        file.write_bytes(change(text).encode())

    return edit

"""Text that people and programs hand us: decoding it, shortening it, and showing it safely."""

import codecs
import re

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Control characters, the marks that reorder a line, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(raw: bytes) -> str:
    """Read a file as editors save it: UTF-8 or UTF-16, with or without a byte-order mark, else Windows-1252."""
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return raw.decode("utf-16", errors="replace")
    if b"\0" in raw[:2]:
        return raw.decode("utf-16-be" if raw[0] == 0 else "utf-16-le", errors="replace")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def printable(text: str) -> str:
    """Remove what would steer a terminal. Lines and tabs stay."""
    return _UNSAFE.sub("\ufffd", _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def tail(text: str, limit: int) -> str:
    text = text.strip()
    return text if len(text) <= limit else "…" + text[1 - limit :]


def both_ends(text: str, limit: int) -> str:
    """Some programs name their error first and then print a long trace, and others name it last."""
    text = text.strip()
    return text if len(text) <= limit else f"{text[: limit // 3]}\n{tail(text, limit - limit // 3 - 1)}"


def fence_for(text: str, shortest: int = 3) -> str:
    """The backticks that set the text as code in Markdown. There are more of them than in any run inside it."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def duration(seconds: float) -> str:
    if seconds >= 5400:
        return f"{round(seconds / 3600, 1):g} h"
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{round(seconds, 1):g} s"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${amount:.4f}"


def gist(reason: str | None) -> str:
    """Its first line, and the next too if that only announces it."""
    return re.sub(r":\n\s*", ": ", reason or "").partition("\n")[0]

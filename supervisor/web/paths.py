"""The address of a card's page, for links and for ``meerkat open``."""

from urllib.parse import quote


def card_path(identifier: str) -> str:
    return f"/cards/{quote(identifier, safe='', errors='replace')}"

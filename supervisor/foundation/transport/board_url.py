"""A board URL's shape, and the rule for what counts as this machine."""

import ipaddress
from urllib.parse import urlsplit

from supervisor.foundation.vocabulary import API_BASE

_EXPECTED = "an http:// or https:// address such as http://localhost:9527, with no password or query in it"


def normalize(url: str) -> str:
    text = url.strip()
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        port = parts.port  # reading it is what checks it
    except ValueError:
        raise ValueError(_EXPECTED) from None
    odd = port == 0 or "@" in parts.netloc or parts.query or not text.isprintable() or " " in text
    if parts.scheme not in ("http", "https") or not parts.hostname or odd:
        raise ValueError(_EXPECTED)
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/').removesuffix(API_BASE)}"


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def port_of(url: str) -> int:
    parts = urlsplit(url)
    return parts.port or (443 if parts.scheme == "https" else 80)


def is_loopback(url: str) -> bool:
    host = host_of(url)
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def same_address(one: str, other: str) -> bool:
    """``localhost`` and ``127.0.0.1`` are two names for one board."""
    return one == other or (is_loopback(one) and is_loopback(other) and port_of(one) == port_of(other))

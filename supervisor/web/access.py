"""Who may use the dashboard. Pure, but for the tickets that it remembers.

A link passes through a browser's command line and history, so it carries no token. It carries a ticket, which is
signed with the token and works once. A program trades the ticket for the token, as a cookie. A browser would send a
cookie to every port of the host, so it gets a key instead, which it keeps in storage that only our origin can read.
"""

import hashlib
import hmac
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

TICKET_SECONDS = 600
SIGN_IN_SECONDS = 30 * 86_400
KEY_HEADER = "x-meerkat-key"
LOOPBACK_NAMES = ("127.0.0.1", "localhost")


@dataclass
class Access:
    token: str = field(repr=False)
    used: set[str] = field(default_factory=set)
    on_used: Callable[[set[str]], None] = lambda _: None

    @property
    def cookie_name(self) -> str:
        """Cookies ignore ports, so two installations need two names."""
        return f"meerkat-{self._sign('cookie')[:8]}"

    def ticket(self, now: float) -> str:
        claim = f"{int(now) + TICKET_SECONDS}-{secrets.token_hex(4)}"
        return f"{claim}-{self._sign(claim)}"

    def redeem(self, ticket: str, now: float) -> bool:
        claim, _, signature = ticket.rpartition("-")
        expiry = claim.partition("-")[0]  # a key is signed too, but its claim starts with a word
        if not (expiry.isdecimal() and _same(signature, self._sign(claim))) or ticket in self.used or int(expiry) < now:
            return False
        self.used = {ticket, *(each for each in self.used if each.partition("-")[0] >= str(int(now)))}
        self.on_used(self.used)
        return True

    def key(self, port: int, now: float) -> str:
        """Make a browser's key. It fits only the port that we listen on, since the next server there can read it."""
        expiry = int(now) + SIGN_IN_SECONDS
        return f"{expiry}-{self._sign(f'key {port} {expiry}')}"

    def admits_key(self, key: str, port: int, now: float) -> bool:
        expiry, _, signature = key.partition("-")
        return _same(signature, self._sign(f"key {port} {expiry}")) and now <= int(expiry)

    def admits_cookies(self, cookies: Mapping[str, str]) -> bool:
        """Say whether one is the token. Any name will do, as a program may know the name from an earlier token."""
        return any(_same(cookie, self.token) for cookie in cookies.values())

    def _sign(self, claim: str) -> str:
        return hmac.new(self.token.encode(), claim.encode(errors="replace"), hashlib.sha256).hexdigest()[:32]


def is_own_request(host: str, origin: str | None, *, changes: bool) -> bool:
    """Any port will do, for a tunnel's sake. A page on another port is another origin, though it is the same site."""
    name, _, port = host.partition(":")
    is_loopback = name in LOOPBACK_NAMES and (port.isdecimal() or not port)
    return is_loopback and (origin == f"http://{host}" or (origin is None and not changes))


def is_navigation(headers: Mapping[str, str]) -> bool:
    """Say whether a browser is loading a page. Safari before 16.4 sends only the second of these headers."""
    return headers.get("sec-fetch-dest") == "document" or "upgrade-insecure-requests" in headers


def is_program(headers: Mapping[str, str]) -> bool:
    """Say whether no browser sent these headers. A page cannot make a browser's request pass for a program's."""
    return not (is_navigation(headers) or "sec-fetch-dest" in headers or KEY_HEADER in headers)


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(errors="replace"), other.encode())

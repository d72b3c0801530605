"""Who may use the dashboard. Pure, but for the tickets that it remembers.

A link passes through a browser's command line and history, so it carries no token. It carries a ticket, which is
signed with the token, works once, and is traded for the cookie.
"""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, field

TICKET_SECONDS = 600
LOOPBACK_NAMES = ("127.0.0.1", "localhost")


@dataclass
class Access:
    token: str = field(repr=False)
    used: set[str] = field(default_factory=set)

    @property
    def cookie_name(self) -> str:
        """Cookies ignore ports, so two installations need two names."""
        return f"meerkat-{self._sign('cookie')[:8]}"

    def ticket(self, now: float) -> str:
        claim = f"{int(now) + TICKET_SECONDS}-{secrets.token_hex(4)}"
        return f"{claim}-{self._sign(claim)}"

    def redeem(self, ticket: str, now: float) -> bool:
        claim, _, signature = ticket.rpartition("-")
        if not _same(signature, self._sign(claim)) or ticket in self.used or int(claim.partition("-")[0]) < now:
            return False
        self.used.add(ticket)
        return True

    def admits(self, cookie: str) -> bool:
        return _same(cookie, self.token)

    def _sign(self, claim: str) -> str:
        return hmac.new(self.token.encode(), claim.encode(errors="replace"), hashlib.sha256).hexdigest()[:32]


def is_own_request(host: str, origin: str | None, *, changes: bool) -> bool:
    """Any port will do, for a tunnel's sake. A page on another port is another origin, though it is the same site."""
    name, _, port = host.partition(":")
    is_loopback = name in LOOPBACK_NAMES and (port.isdecimal() or not port)
    return is_loopback and (origin == f"http://{host}" or (origin is None and not changes))


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(errors="replace"), other.encode())

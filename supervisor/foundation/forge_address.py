"""Which forge and repository a remote's URL names, and which variables may hold its token. Pure."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from supervisor.foundation.transport.board_url import is_loopback

_FOR_GITHUB_COM = ("GH_TOKEN", "GITHUB_TOKEN")
_FOR_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
TOKEN_VARIABLES = (*_FOR_GITHUB_COM, *_FOR_ENTERPRISE)

_URL = re.compile(
    r"(?:(https?)://(?:[^/]*@)?([^/]+)|[\w+]+://(?:[^/]*@)?([^/:]+)[^/]*|(?:[^/]*@)?([^/:]+):(?!//))?(.*)"
)
_KNOWN = {"github.com": "github", "codeberg.org": "gitea", "gitea.com": "gitea"}


@dataclass(frozen=True)
class Hosted:
    """A repository as a remote's URL gives it."""

    site: str | None  # the forge's web address. None for a path on this machine
    repository: str  # OWNER/NAME

    @classmethod
    def at(cls, url: str) -> "Hosted":
        found = _URL.fullmatch(url.strip().replace("\n", ""))
        assert found
        scheme, web_host, *ssh_hosts, path = found.groups()
        parts = path.strip("/").removesuffix(".git").split("/")
        if scheme:  # a forge may be served under a path
            site: str | None = "/".join([f"{scheme}://{web_host.lower()}", *parts[:-2]])
        else:
            host = next(filter(None, ssh_hosts), "").lower()
            # GitHub's host for SSH on port 443, and the usual names for a second account in ~/.ssh/config.
            site = f"https://{re.sub(r'^(ssh[.])?github[.]com([-_].*)?$', 'github.com', host)}" if host else None
        return cls(site, "/".join(parts[-2:]))


@dataclass(frozen=True)
class ForgeAddress:
    kind: str
    site: str
    repository: str
    own_repository: str  # where our branches go: the same, or the user's fork

    @property
    def host(self) -> str:
        return urlsplit(self.site).netloc

    @property
    def is_githubs_own(self) -> bool:
        return self.host == "github.com" or self.host.endswith(".ghe.com")

    @property
    def api(self) -> str:
        if self.kind == "github":
            return f"https://api.{self.host}" if self.is_githubs_own else f"{self.site}/api/v3"
        return f"{self.site}/api/v1"

    def token_variables(self, default_host: str | None) -> tuple[str, ...]:
        """GH_TOKEN is github.com's, unless GH_HOST names another. A forge on loopback is the user's own relay."""
        if self.kind != "github":
            return ()
        if self.is_githubs_own:
            return _FOR_GITHUB_COM
        return (*_FOR_ENTERPRISE, *(_FOR_GITHUB_COM if default_host == self.host or is_loopback(self.site) else ()))


def kind_at(site: str | None) -> str | None:
    host = urlsplit(site or "").hostname or ""
    return "github" if host.endswith(".ghe.com") else _KNOWN.get(host)


def site_of(given: str) -> str:
    """The web address, also where the user has given that of the API."""
    return re.sub(r"/api/v[13]$", "", given.strip().rstrip("/")).replace("://api.github.com", "://github.com")


def url_fault(given: str) -> str | None:
    """Completes a sentence about a forge's address. It never repeats the address, which may hold a token."""
    if "@" in given:
        return "must hold no login. Give the token with --forge-token-file"
    is_web = re.fullmatch(r"https?://(\[[\da-f:]+\]|[\w.-]+)(:\d{1,5})?(/[\w./~%-]*)?", given.strip(), re.ASCII)
    return None if is_web else "must be a web address, such as https://git.example.com"

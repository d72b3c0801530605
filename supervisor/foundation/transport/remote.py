"""httpx, for a board on another machine and for the event stream."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from supervisor.foundation.transport.board_url import is_loopback
from supervisor.foundation.transport.errors import BoardUnavailable, broken, timed_out, unreachable

CONNECT_TIMEOUT = 5


def http_client(url: str) -> httpx.AsyncClient:
    try:
        return httpx.AsyncClient(
            # Through a proxy, a loopback board's token would leave the machine.
            trust_env=not is_loopback(url),
            # Loading the certificate store is most of a client's cost, and plain HTTP has no use for it.
            verify=True if url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )
    except (ImportError, OSError, ValueError, httpx.InvalidURL):
        # Never the error's text, which may quote a proxy's password.
        raise BoardUnavailable(
            f"Cannot reach the board at {url} with this environment. HTTP_PROXY, HTTPS_PROXY and ALL_PROXY must be "
            "http:// or https:// addresses, and SSL_CERT_FILE a file of certificates."
        ) from None


def timeouts(seconds: float) -> httpx.Timeout:
    return httpx.Timeout(seconds, connect=min(seconds, CONNECT_TIMEOUT))


@contextmanager
def outages_of(url: str) -> Iterator[None]:
    try:
        yield
    except httpx.ConnectError as error:
        raise unreachable(url, str(error)) from None
    except httpx.TimeoutException:
        raise timed_out(url) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise broken(url, str(error) or type(error).__name__) from None

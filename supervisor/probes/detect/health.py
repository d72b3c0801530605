"""Whether a board answers at an address. No token is sent."""

import json
from dataclasses import dataclass

import anyio
import httpx

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.transport.remote import http_client
from supervisor.probes.detect.versions import version_text

MAX_ANSWER_BYTES = 64 * 1024


@dataclass(frozen=True)
class Health:
    error: str | None = None  # never the other side's words, which may hold anything
    version: str | None = None
    is_embedded: bool = False
    is_vacant: bool = False  # nothing listens there, so a board could


def ask_health(url: str, seconds: float) -> Health:
    try:
        return judge(*anyio.run(_get, url, seconds))
    except (TimeoutError, httpx.TimeoutException):
        return Health(f"no answer in {seconds:g} s")
    except httpx.ConnectError:
        return Health("cannot connect", is_vacant=True)
    except MeerkatError:
        return Health("the proxy or certificate variables are unusable")
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        return Health(f"the request failed with {type(error).__name__}")


def judge(status: int, body: bytes) -> Health:
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        answer = None
    for fields in (answer.get("data"), answer) if isinstance(answer, dict) and 200 <= status < 300 else ():
        if isinstance(fields, dict) and fields.get("status") == "ok":
            return Health(version=version_text(fields.get("version")), is_embedded="board_id" in fields)
    what = "a web page" if body.lstrip().startswith(b"<") else "no healthy board's answer"
    return Health(f"HTTP {status} with {what}")


async def _get(url: str, seconds: float) -> tuple[int, bytes]:
    body = b""
    async with http_client(url) as http:
        # One deadline for it all: httpx's own starts again with every byte.
        with anyio.fail_after(seconds):
            async with http.stream("GET", f"{url}/health", timeout=None) as response:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_ANSWER_BYTES:
                        break
    return response.status_code, body

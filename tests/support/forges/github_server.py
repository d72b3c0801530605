"""A stand-in for a GitHub Enterprise server: its API under /api/v3, git's smart HTTP, and a log store elsewhere.

Each API request and reply is checked against GitHub's description, and any problem fails the test.
"""

import base64
import hashlib
import json
import re
import secrets
import threading
import time
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support.forges.contract import github_contract
from tests.support.forges.github_calls import Calls
from tests.support.forges.github_state import Refused, State
from tests.support.forges.hub import USERS
from tests.support.forges.serving import Response, Server

API = "/api/v3"
HOURLY_LIMIT = 5000


class GitHubServer:
    def __init__(self, folder):
        self._contract = github_contract()
        self.state = State(folder)
        self.lock = threading.RLock()
        self.tokens = {user: f"ghp_{secrets.token_hex(18)}" for user in USERS}
        self.charged = 0  # API requests that were not answered 304
        self.forbidden = set()  # operations that the tokens have no right to
        self._limit_resets = int(time.time()) + 3600
        self._server, self.log_store = Server(self._answer), Server(self._serve_log)
        self.url = self._server.url

    def end(self):
        try:
            self._server.end()
        finally:
            self.log_store.end()

    def _answer(self, request):
        with self.lock:
            if not request.target.startswith(f"{API}/"):
                return self._serve_git(request)
            response = self._serve_api(request)
            self.charged += response.status != 304
            # Reported as GitHub does, on every reply, but not enforced: a front plays the limit.
            response.headers["x-ratelimit-remaining"] = max(HOURLY_LIMIT - self.charged, 1)
            response.headers["x-ratelimit-reset"] = self._limit_resets
            return response

    def _user_of(self, token):
        return next((user for user, own in self.tokens.items() if own == token), None)

    def _visible(self, name, user):
        found = self.state.repositories.get(name.lower())
        return found if found and (user in found.writers or not found.is_private) else None

    def _serve_git(self, request):
        if not (match := re.fullmatch(r"/([^/]+/[^/]+?)(?:\.git)?(/(?:info/refs|git-).*)", request.target)):
            return Response(404)
        basic = request.headers.get("authorization", "").partition(" ")[2]
        user = self._user_of(base64.b64decode(basic).decode().partition(":")[2])
        repository, is_push = self._visible(match[1], user), "git-receive-pack" in match[2]
        if not user and (basic or is_push or not repository):
            return Response(401, {"www-authenticate": 'Basic realm="GitHub"'})
        if not repository or (is_push and user not in repository.writers):
            return Response(403 if repository else 404)
        response = repository.bare.serve(request, match[2], user)
        if is_push and request.method == "POST":
            self.state.after_push()
        return response

    def _serve_api(self, request):
        method, root = request.method, f"http://{request.headers['host']}{API}"
        # A renamed repository is redirected to its id, an address that the description does not list.
        by_id = {f"/repositories/{each.id}": f"/repos/{each.name}" for each in self.state.repositories.values()}
        url = re.sub(r"^/repositories/\d+", lambda match: by_id[match[0]], request.target.removeprefix(API))
        body = json.loads(request.body or b"{}")
        problems = self._contract.request(method, url, body)
        assert not problems, f"{method} {url}: {problems}"
        operation, in_path = self._contract.find(method, url)
        query = dict(parse_qsl(urlsplit(url).query))
        values = query | {name: unquote(value) for name, value in in_path.items()}
        try:
            user, repository = self._admit(request, operation["operationId"], values)
            if moved := self._new_address(url, repository, values):
                return Response.of_json(
                    301 if method == "GET" else 307, {"message": "Moved"}, {"location": root + moved}
                )
            calls = Calls(self.state, self.url, user, repository, values, body)
            answer = getattr(calls, re.sub("[/-]", "_", operation["operationId"]))()
        except Refused as refused:
            details = {"errors": [refused.detail]} if refused.detail else {}
            return self._checked(method, url, refused.status, {"message": refused.message, **details})
        status = min(map(int, operation["responses"]))
        if status == 302:
            return Response(status, {"location": f"{self.log_store.url}/{values['job_id']}?signature=1"})
        if status == 204:
            return Response(status)
        if method != "GET":
            return self._checked(method, url, status, answer)
        answer, links = _page_of(answer, root + urlsplit(url).path, query)
        etag = f'W/"{hashlib.sha256(json.dumps([user, answer]).encode()).hexdigest()}"'
        if request.headers.get("if-none-match") == etag:
            return Response(304, {"etag": etag})
        return self._checked(method, url, status, answer, {"etag": etag, **links})

    def _admit(self, request, operation, values):
        if not (user := self._user_of(request.headers.get("authorization", "").partition(" ")[2])):
            raise Refused(401, "Bad credentials")
        if operation in self.forbidden:
            raise Refused(403, "Resource not accessible by personal access token")
        if "repo" not in values:
            return user, None
        if not (repository := self._visible(f"{values['owner']}/{values['repo']}", user)):
            raise Refused(404, "Not Found")
        assert repository is self.state.main or operation in ("repos/get", "issues/get"), (
            "a fork has only branches here"
        )
        return user, repository

    def _new_address(self, url, repository, values):
        if repository and (name := f"{values['owner']}/{values['repo']}").lower() != repository.name:
            return url.replace(f"/repos/{name}", f"/repositories/{repository.id}", 1)
        return self.state.gone.get(int(values.get("issue_number", 0)))

    def _checked(self, method, url, status, answer, headers=()):
        whole = self._contract.complete(method, url, status, answer)
        problems = self._contract.reply(method, url, status, whole)
        assert not problems, f"the reply to {method} {url}: {problems}"
        return Response.of_json(status, whole, headers)

    def _serve_log(self, request):
        assert "authorization" not in request.headers, "a token was sent to the log store"
        log = next(job.log for job in self.state.jobs if request.target.startswith(f"/{job.id}?"))
        lines = "".join(f"2027-01-15T08:00:00.1234567Z {line}\n" for line in log.splitlines())
        return Response(200, {"content-type": "text/plain"}, f"\ufeff{lines}".encode())


def _page_of(answer, address, query):
    """The page that was asked for, of a list or of the list in a counted object, and its Link header."""
    if isinstance(answer, list):
        name, items = None, answer
    elif "total_count" in answer:
        name, items = next(each for each in answer.items() if isinstance(each[1], list))
    else:
        return answer, {}
    size, number = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    page, link = items[(number - 1) * size : number * size], f"{address}?{urlencode(query | {'page': number + 1})}"
    return answer | {name: page} if name else page, {"link": f'<{link}>; rel="next"'} if number * size < len(
        items
    ) else {}

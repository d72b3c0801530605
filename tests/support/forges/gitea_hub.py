"""The people, played on a real Gitea."""

import itertools
import secrets
import time
from functools import cached_property
from typing import ClassVar

import httpx

from supervisor.forges.gitea import Gitea
from tests.support.forges.gitea_server import PASSWORD, json_of
from tests.support.forges.hub import JOB, LABEL, WRITERS, Hub, Reason, SeenComment, SeenPull
from tests.support.waiting import eventually

EVENTS = {"approve": "APPROVED", "changes": "REQUEST_CHANGES", "comment": "COMMENT", "draft": "PENDING"}
METHODS = {"merge": "allow_merge_commits", "squash": "allow_squash_merge", "rebase": "allow_rebase"}


class GiteaHub(Hub):
    kind = "gitea"
    API = "/api/v1"
    CLIENT = Gitea
    WORKFLOW: ClassVar = {".gitea/workflows/ci.yml": JOB}

    def __init__(self, server):
        super().__init__()
        self.server, self.url = server, server.url
        made = server.api("owner", "POST", "/user/repos", {"name": f"shop-{secrets.token_hex(4)}", "auto_init": True})
        self.repository = made["full_name"]
        self._path = f"/repos/{self.repository}"
        for writer in WRITERS[1:]:
            self.api("owner", "PUT", f"/collaborators/{writer}", permission="write")
        self._label = self.api("owner", "POST", "/labels", name=LABEL, color="#336699")["id"]
        self._tasks = {}  # those that our runner has taken, by pull request and head

    def api(self, user, method, path="", /, **body):
        return self.server.api(user, method, self._path + path, body if method != "GET" else None)

    def token(self, user):
        return self.server.tokens[user]

    def fork(self, user):
        return self.api(user, "POST", "/forks")["full_name"]

    def open_issue(self, user, title, body="", labelled_by="owner"):
        number = self.api(user, "POST", "/issues", title=title, body=body)["number"]
        if labelled_by:
            self.label(labelled_by, number)
        return number

    def edit_issue(self, user, number, body):
        self.api(user, "PATCH", f"/issues/{number}", body=body)

    def delete_issue(self, number):
        self.api("owner", "DELETE", f"/issues/{number}")

    def label(self, user, number):
        self.api(user, "POST", f"/issues/{number}/labels", labels=[self._label])

    def unlabel(self, user, number):
        self.api(user, "DELETE", f"/issues/{number}/labels/{self._label}")

    def close(self, user, number):
        self.api(user, "PATCH", f"/issues/{number}", state="closed")

    def is_open(self, number):
        return self.api("owner", "GET", f"/issues/{number}")["state"] == "open"

    def comment(self, user, number, body):
        return self.api(user, "POST", f"/issues/{number}/comments", body=body)["id"]

    def comments(self, number):
        listed = self.api("owner", "GET", f"/issues/{number}/comments")
        return [SeenComment(each["id"], each["user"]["login"], each["body"]) for each in listed]

    def delete_comment(self, id):
        self.api("owner", "DELETE", f"/issues/comments/{id}")

    def pulls(self):
        return [
            SeenPull(
                each["number"],
                each["title"],
                each["body"],
                "merged" if each["merged"] else each["state"],
                each["head"]["sha"],
                each["head"]["label"],
                each["head"]["repo"]["full_name"],
                each["base"]["ref"],
            )
            for each in sorted(self._all("/pulls?state=all&"), key=lambda each: each["number"])
        ]

    def open_pull(self, user, branch, base="main", repository=None):
        head = branch if repository in (None, self.repository) else f"{repository.partition('/')[0]}:{branch}"
        return self.api(user, "POST", "/pulls", head=head, base=base, title=f"Merge {branch}")["number"]

    def review(self, user, number, stance, body="", inline=()):
        """The stance "draft" begins a review, which that user's next one submits."""
        comments = [{"path": path, "new_position": line, "body": text} for path, line, text in inline]
        fields = {"event": EVENTS[stance], "body": body, "comments": comments}
        return self.api(user, "POST", f"/pulls/{number}/reviews", **fields)["id"]

    def reply(self, user, pull, review, path, body):
        """Answer a comment on the file's first line. Only the web form can."""
        with httpx.Client(base_url=self.url, trust_env=False) as web:
            web.get("/user/login")
            web.post("/user/login", data={"user_name": user, "password": PASSWORD, "_csrf": web.cookies.get("_csrf")})
            web.get(page := f"/{self.repository}/pulls/{pull.number}")
            form = {"origin": "timeline", "side": "proposed", "line": 1, "path": path, "single_review": "true"}
            form |= {"content": body, "reply": review, "latest_commit_id": pull.head, "_csrf": web.cookies.get("_csrf")}
            web.post(f"{page}/files/reviews/comments", data=form)
        assert body in [
            each["body"] for each in self.api("owner", "GET", f"/pulls/{pull.number}/reviews/{review}/comments")
        ]

    def set_status(self, sha, state, description="", context="ci"):
        self.api("owner", "POST", f"/statuses/{sha}", state=state, description=description, context=context)

    def finish_job(self, number, log, passed):
        """``passed=None`` cancels it."""
        task = eventually(lambda: self._task_of(number))
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        rows = [{"time": now, "content": line} for line in log.splitlines() or [""]]
        self._as_runner(self._runner, "UpdateLog", taskId=task, rows=rows, noMore=True)
        result = {True: "RESULT_SUCCESS", False: "RESULT_FAILURE", None: "RESULT_CANCELLED"}[passed]
        self._as_runner(self._runner, "UpdateTask", state={"id": task, "result": result, "stoppedAt": now})

    def merge(self, user, number, how="squash", delete_branch=False):
        def attempt():
            body = {"Do": how, "delete_branch_after_merge": delete_branch}
            response = self.server.ask(user, "POST", f"{self._path}/pulls/{number}/merge", body)
            return response.is_success or Reason(response.text)

        eventually(attempt)

    def delete_branch(self, name):
        self.api("owner", "DELETE", f"/branches/{name}")

    def branches(self):
        return {each["name"]: each["commit"]["id"] for each in self._all("/branches?")}

    def protect(self, branch, approvals=0, up_to_date=False, checks=()):
        rules = {"required_approvals": approvals, "block_on_outdated_branch": up_to_date, "enable_push": False}
        rules |= {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        self.api("owner", "POST", "/branch_protections", rule_name=branch, **rules)

    def allow_only(self, method):
        allowed = {setting: name == method for name, setting in METHODS.items()}
        others = {"allow_rebase_explicit": False, "allow_fast_forward_only_merge": False}
        self.api("owner", "PATCH", has_pull_requests=True, default_merge_style=method, **allowed, **others)

    def make_private(self):
        self.api("owner", "PATCH", private=True)

    def rename(self, name):
        """``repository`` stays the old name, as a remote's address would."""
        self._path = f"/repos/{self.api('owner', 'PATCH', name=name)['full_name']}"

    def _all(self, path):
        found = []
        for page in itertools.count(1):
            found += (listed := self.api("owner", "GET", f"{path}limit=50&page={page}") or [])
            if len(listed) < 50:
                break
        return found

    def _task_of(self, number):
        """A runner cannot choose its job, so those of other pull requests are taken too, and kept for later."""
        while task := self._as_runner(self._runner, "FetchTask").get("task"):
            pull = task["context"]["event"]["pull_request"]
            self._tasks[pull["number"], pull["head"]["sha"]] = task["id"]
        return self._tasks.pop((number, self.api("owner", "GET", f"/pulls/{number}")["head"]["sha"]), None)

    @cached_property
    def _runner(self):
        """The headers of a runner that belongs to this repository alone."""
        token = self.api("owner", "POST", "/actions/runners/registration-token")["token"]
        runner = self._as_runner({}, "Register", name="tests", token=token, labels=["host"])["runner"]
        return {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}

    def _as_runner(self, headers, call, /, **body):
        return json_of(
            self.server.http.post(f"/api/actions/runner.v1.RunnerService/{call}", json=body, headers=headers)
        )

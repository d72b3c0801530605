"""The people, played on the GitHub stand-in. They act on its state, so they cost no requests."""

from functools import wraps
from typing import ClassVar

from supervisor.forges.github import GitHub
from tests.support.forges.github_server import API, GitHubServer
from tests.support.forges.github_state import WORKFLOW_FILE, Job, Protection, Refused, Review
from tests.support.forges.hub import JOB, LABEL, Hub, Reason, SeenComment, SeenPull
from tests.support.waiting import eventually

STATES = {"approve": "APPROVED", "changes": "CHANGES_REQUESTED", "comment": "COMMENTED", "draft": "PENDING"}


def locked(method):
    @wraps(method)
    def between_requests(self, *args, **named):
        with self.server.lock:
            return method(self, *args, **named)

    return between_requests


class GitHubHub(Hub):
    kind = "github"
    API = API
    CLIENT = GitHub
    WORKFLOW: ClassVar = {WORKFLOW_FILE: JOB}

    def __init__(self, folder):
        super().__init__()
        self.server = GitHubServer(folder)
        self._ending.callback(self.server.end)
        self.url, self.state = self.server.url, self.server.state
        self.repository = self.state.main.name
        self._bare = self.state.main.bare

    @property
    def charged(self):
        return self.server.charged

    def token(self, user):
        return self.server.tokens[user]

    @locked
    def fork(self, user):
        return self.state.fork(user)

    @locked
    def open_issue(self, user, title, body="", labelled_by="owner"):
        number = self.state.open_issue(user, title, body).number
        if labelled_by:
            self.label(labelled_by, number)
        return number

    @locked
    def edit_issue(self, user, number, body):
        self._own(user, number).body = body

    @locked
    def delete_issue(self, number):
        del self.state.issues[number]
        self.state.gone[number] = None

    @locked
    def label(self, user, number):
        """Anyone can, as they can through an issue template."""
        if LABEL not in (issue := self.state.issues[number]).labels:
            issue.labels.append(LABEL)
            issue.events.append((next(self.state.ids), "labeled", user, LABEL))

    @locked
    def unlabel(self, user, number):
        if LABEL in (issue := self.state.issues[number]).labels:
            issue.labels.remove(LABEL)
            issue.events.append((next(self.state.ids), "unlabeled", user, LABEL))

    @locked
    def close(self, user, number):
        self._own(user, number).is_open = False

    @locked
    def is_open(self, number):
        return self.state.issues[number].is_open

    @locked
    def comment(self, user, number, body):
        return self.state.comment(user, number, body).id

    @locked
    def comments(self, number):
        return [
            SeenComment(each.id, each.user, each.body) for each in self.state.comments.values() if each.number == number
        ]

    @locked
    def delete_comment(self, id):
        del self.state.comments[id]

    @locked
    def pulls(self):
        return [
            SeenPull(
                each.number,
                each.title,
                each.body,
                "merged" if each.merge_commit else "open" if each.is_open else "closed",
                each.head,
                each.branch,
                each.source.name,
                each.base,
            )
            for each in self.state.pulls
        ]

    @locked
    def open_pull(self, user, branch, base="main", repository=None):
        head = f"{(repository or self.repository).partition('/')[0]}:{branch}"
        return self.state.open_pull(user, head, base, f"Merge {branch}", "").number

    @locked
    def review(self, user, number, stance, body="", inline=()):
        """The stance "draft" begins a review, which that user's next one submits."""
        pull, ids = self.state.issues[number], self.state.ids
        assert user != pull.user or stance in ("comment", "draft"), "nobody can judge their own pull request"
        if not (review := next((each for each in pull.reviews if each.user == user and not each.submitted), None)):
            pull.reviews.append(review := Review(next(ids), user))
        review.state, review.body, review.submitted = STATES[stance], body, 0 if stance == "draft" else next(ids)
        for path, line, text in inline:
            lines = self._bare.git("show", f"{pull.head}:{path}").splitlines()[:line]
            hunk = "\n+".join([f"@@ -0,0 +1,{line} @@", *lines])
            review.comments.append((next(ids), path, line, text, hunk, pull.head))
        return review.id

    @locked
    def set_status(self, sha, state, description="", context="ci"):
        self.state.statuses.setdefault(sha, {})[context] = (state, description)

    @locked
    def add_check_run(self, sha, name, conclusion, log=None):
        self.state.jobs.append(Job(next(self.state.ids), sha, name, conclusion, log))

    def finish_job(self, number, log, passed):
        """``passed=None`` cancels it."""

        def finish():
            with self.server.lock:
                head = self.state.issues[number].head
                if job := next((each for each in self.state.jobs if each.sha == head and not each.conclusion), None):
                    job.conclusion, job.log = {True: "success", False: "failure", None: "cancelled"}[passed], log
                return job

        eventually(finish)

    def merge(self, user, number, how="squash", delete_branch=False):
        eventually(lambda: self._try_to_merge(user, self.state.issues[number], how, delete_branch))

    @locked
    def delete_branch(self, name):
        self._bare.git("branch", "-D", name)
        self.state.after_push()

    @locked
    def branches(self):
        return self._bare.branches()

    @locked
    def protect(self, branch, approvals=0, up_to_date=False, checks=()):
        self.state.protections[branch] = Protection(approvals, up_to_date, tuple(checks))
        self._bare.git("config", "--add", "stand-in.protected", f"refs/heads/{branch}")

    def allow_only(self, method):
        self.state.methods = {method}

    def make_private(self):
        self.state.main.is_private = True

    @locked
    def rename(self, name):
        """``repository`` stays the old name, as a remote's address would."""
        self.state.main.name = f"owner/{name}"
        self.state.repositories[self.state.main.name] = self.state.main

    def _own(self, user, number):
        self.state.require_writer(user, self.state.issues[number].user)
        return self.state.issues[number]

    @locked
    def _try_to_merge(self, user, pull, how, delete_branch):
        try:
            self.state.merge(user, pull, how)
        except Refused as refused:
            return Reason(refused.message)
        if delete_branch:
            # GitHub's own button retargets the pull requests into that branch. Any other deletion closes them.
            for child in self.state.pulls:
                if child.is_open and pull.source is self.state.main and child.base == pull.branch:
                    child.base = pull.base
            pull.source.bare.git("branch", "-D", pull.branch)
            self.state.after_push()
        return True

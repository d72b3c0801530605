"""What the GitHub stand-in holds, and the rules by which GitHub's manual says it changes."""

import itertools
import re
from dataclasses import dataclass, field

from tests.support.forges.github_git import Bare
from tests.support.forges.hub import WRITERS

WORKFLOW_FILE = ".github/workflows/ci.yml"
CLOSING = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)\b", re.IGNORECASE)
NOT_ALLOWED = {"merge": "Merge commits", "squash": "Squash merges", "rebase": "Rebase merges"}


class Refused(Exception):
    def __init__(self, status, message, detail=None):
        super().__init__(status, message, detail)
        self.status, self.message, self.detail = status, message, detail


@dataclass
class Repository:
    id: int
    name: str  # OWNER/NAME
    writers: tuple
    bare: Bare
    is_private: bool = False


@dataclass
class Comment:
    id: int
    number: int
    user: str | None  # None once the user is deleted
    body: str


@dataclass
class Review:
    id: int
    user: str
    state: str = "PENDING"
    body: str = ""
    submitted: int = 0
    comments: list = field(default_factory=list)  # (id, path, line, text, hunk, commit)


@dataclass
class Issue:
    number: int
    user: str
    title: str
    body: str
    is_open: bool = True
    labels: list = field(default_factory=list)
    events: list = field(default_factory=list)  # (id, event, user, label)


@dataclass(kw_only=True)
class Pull(Issue):
    source: Repository
    branch: str
    base: str
    head: str = ""
    merge_commit: str | None = None
    reviews: list = field(default_factory=list)


@dataclass
class Job:
    """A check run, and also a workflow's run that has this one job."""

    id: int
    sha: str
    name: str = "test"
    conclusion: str | None = None
    log: str | None = None


@dataclass
class Protection:
    approvals: int = 0
    up_to_date: bool = False
    checks: tuple = ()
    linear: bool = False


class State:
    def __init__(self, folder):
        self.ids = itertools.count(1001)
        self.main = Repository(next(self.ids), "owner/shop", WRITERS, Bare(folder / "owner"))
        self.repositories = {self.main.name: self.main}  # also by their earlier names
        self.issues, self.comments, self.protections = {}, {}, {}
        self.gone = {}  # an issue's number: None if it was deleted, else the API path to which it was moved
        self.statuses, self.jobs = {}, []  # statuses by commit, then by context
        self.methods = set(NOT_ALLOWED)
        self._folder, self._numbers = folder, itertools.count(1)

    @property
    def pulls(self):
        return [each for each in self.issues.values() if isinstance(each, Pull)]

    def fork(self, user):
        name = f"{user}/{self.main.name.partition('/')[2]}"
        self.repositories[name] = Repository(next(self.ids), name, (user,), Bare(self._folder / user, self.main.bare))
        return name

    def open_issue(self, user, title, body):
        issue = Issue(next(self._numbers), user, title, body)
        self.issues[issue.number] = issue
        return issue

    def comment(self, user, number, body):
        comment = Comment(next(self.ids), number, user, body)
        self.comments[comment.id] = comment
        return comment

    def require_writer(self, user, author=None):
        if user not in (*self.main.writers, author):
            raise Refused(403, "Must have push access to repository")

    def open_pull(self, user, head, base, title, body):
        owner, _, branch = head.rpartition(":")
        sources = [each for each in self.repositories.values() if each.name.startswith(f"{owner or 'owner'}/")]
        if not sources or branch not in sources[0].bare.branches():
            raise Refused(422, "Validation Failed", {"field": "head", "code": "invalid"})
        source = sources[0]
        self._require_base(base)
        if any(each.is_open and (each.source, each.branch, each.base) == (source, branch, base) for each in self.pulls):
            raise _invalid(f"A pull request already exists for {owner or 'owner'}:{branch}.")
        if self.main.bare.contains(base, source.bare.branches()[branch]):
            raise _invalid(f"No commits between {base} and {branch}")
        pull = Pull(next(self._numbers), user, title, body, source=source, branch=branch, base=base)
        self.issues[pull.number] = pull
        self._follow(pull, source.bare.branches()[branch])
        return pull

    def retarget(self, pull, base):
        if not pull.is_open:
            raise _invalid("Cannot change the base branch of a closed pull request.")
        self._require_base(base)
        pull.base = base

    def after_push(self):
        """Open pull requests follow their branches. One ends if a branch is gone, or if its base has its head."""
        branches = {each.id: each.bare.branches() for each in self.repositories.values()}
        for pull in (each for each in self.pulls if each.is_open):
            head, base = branches[pull.source.id].get(pull.branch), branches[self.main.id].get(pull.base)
            if not (head and base):
                pull.is_open = False
            elif head != pull.head:
                self._follow(pull, head)
                pull.is_open = not self.main.bare.contains(base, head)
            elif self.main.bare.contains(base, head):
                self._record_merge(pull, base)

    def is_behind(self, pull):
        rules = self.protections.get(pull.base, Protection())
        return pull.is_open and rules.up_to_date and not self.main.bare.contains(pull.head, pull.base)

    def merge(self, user, pull, method, sha=None):
        self.require_writer(user)
        if not pull.is_open:
            raise Refused(405, "Pull Request is not mergeable")
        if sha not in (None, pull.head):
            raise Refused(409, "Head branch was modified. Review and try the merge again.")
        if objection := self._objection(pull, method):
            raise Refused(405, objection)
        if not (commit := self.main.bare.merge(pull.base, pull.head, method, f"{pull.title} (#{pull.number})")):
            raise Refused(405, "Pull Request is not mergeable")
        self._record_merge(pull, commit)
        self.after_push()

    def _objection(self, pull, method):
        rules = self.protections.get(pull.base, Protection())
        if method not in self.methods or (rules.linear and method == "merge"):
            return f"{NOT_ALLOWED[method]} are not allowed on this repository."
        reviews = sorted(pull.reviews, key=lambda each: each.submitted)
        deciding = [each for each in reviews if each.state in ("APPROVED", "CHANGES_REQUESTED")]
        stances = list({each.user: each.state for each in deciding if each.user in self.main.writers}.values())
        if rules.approvals and (stances.count("APPROVED") < rules.approvals or "CHANGES_REQUESTED" in stances):
            return f"At least {rules.approvals} approving review is required by reviewers with write access."
        results = {name: state for name, (state, _) in self.statuses.get(pull.head, {}).items()}
        results |= {job.name: job.conclusion for job in self.jobs if job.sha == pull.head}
        lacking = [name for name in rules.checks if results.get(name) != "success"]
        if lacking or self.is_behind(pull):
            return f'Required status check "{(lacking or rules.checks or ["ci"])[0]}" is expected.'
        return None

    def _require_base(self, base):
        if base not in self.main.bare.branches():
            raise Refused(422, "Validation Failed", {"field": "base", "code": "invalid"})

    def _follow(self, pull, head):
        bare, pull.head = self.main.bare, head
        bare.fetch(pull.source.bare.path, head, f"refs/pull/{pull.number}/head")
        has_workflow = any(bare.succeeds("cat-file", "-e", f"{each}:{WORKFLOW_FILE}") for each in (pull.base, head))
        if has_workflow and not bare.conflicts(pull.base, head):
            self.jobs.append(Job(next(self.ids), head))

    def _record_merge(self, pull, commit):
        pull.is_open, pull.merge_commit = False, commit
        for number in map(int, CLOSING.findall(pull.body) if pull.base == "main" else ()):
            if number in self.issues:
                self.issues[number].is_open = False


def _invalid(message):
    return Refused(422, "Validation Failed", {"code": "custom", "message": message})

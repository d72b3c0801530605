"""The fields that Meerkat reads from a forge's replies. One that only GitHub or only Gitea sends has a default."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

T = TypeVar("T")

GHOST = "ghost"  # what both call a deleted user

Text = Annotated[str, BeforeValidator(lambda text: "" if text is None else text)]
Login = Annotated[str, BeforeValidator(lambda user: user.get("login") if isinstance(user, dict) else user or GHOST)]


class Anything(BaseModel):
    """Any JSON object, which a proxy's page is not."""


class Complaint(BaseModel):
    message: Text = ""
    errors: list[Any] | None = None

    @property
    def words(self) -> str:
        """GitHub's message is often only "Validation Failed", and the reason is among the errors."""
        details = [
            each.get("message") or f"{each.get('field')} is {each.get('code')}" if isinstance(each, dict) else each
            for each in self.errors or ()
        ]
        return ": ".join(str(part) for part in (self.message, *details) if part)


class Wrapped(BaseModel, Generic[T]):
    """A list that comes inside an object."""

    items: list[T] | None = Field(validation_alias=AliasChoices("statuses", "check_runs", "workflow_runs", "jobs"))


class User(BaseModel):
    login: str


class Permission(BaseModel):
    permission: str


class Membership(BaseModel):
    is_owner: bool


class Team(BaseModel):
    id: int
    permission: str
    units_map: dict[str, str] | None = None

    @property
    def can_push(self) -> bool:
        return self.permission in ("owner", "admin") or (self.units_map or {}).get("repo.code") == "write"


class Permissions(BaseModel):
    push: bool = False


class Repository(BaseModel):
    id: int
    owner: Login
    html_url: str
    has_issues: bool = True
    archived: bool = False
    permissions: Permissions = Permissions()
    default_merge_style: str = "merge"
    allow_merge: bool = Field(True, validation_alias=AliasChoices("allow_merge_commit", "allow_merge_commits"))
    allow_squash_merge: bool = True
    allow_rebase: bool = Field(True, validation_alias=AliasChoices("allow_rebase", "allow_rebase_merge"))

    @property
    def merge_methods(self) -> dict[str, bool]:
        return {"merge": self.allow_merge, "squash": self.allow_squash_merge, "rebase": self.allow_rebase}


class Label(BaseModel):
    name: str


class Issue(BaseModel):
    number: int
    html_url: str
    title: str
    body: Text = ""
    user: Login
    labels: list[Label] | None
    state: str
    pull_request: Anything | None = None


class Event(BaseModel):
    id: int
    kind: Text = Field(validation_alias=AliasChoices("event", "type"))
    user: Login = Field(GHOST, validation_alias=AliasChoices("actor", "user"))
    label: Label | None = None
    body: Text = ""
    review_id: int | None = None


class Comment(BaseModel):
    id: int
    user: Login
    body: Text = ""


class Identified(BaseModel):
    id: int


class Branch(BaseModel):
    ref: str
    label: Text = ""
    sha: str
    repo: Identified | None = None


class Pull(BaseModel):
    number: int
    html_url: str
    user: Login
    body: Text = ""
    state: str
    head: Branch
    base: Branch
    merged: bool = False
    merged_at: str | None = None
    merge_commit_sha: str | None = None
    mergeable_state: Text = ""


class Review(Comment):
    state: str
    submitted_at: Text = ""
    dismissed: bool = False
    comments_count: int = 0


class LineComment(Comment):
    pull_request_review_id: int | None
    path: str
    diff_hunk: Text


class Status(BaseModel):
    context: str
    state: str = Field(validation_alias=AliasChoices("status", "state"))
    description: Text = ""


class Output(BaseModel):
    title: Text = ""


class Run(BaseModel):
    """A check run, a workflow's run, or one of its jobs."""

    id: int
    name: Text = ""
    conclusion: Text = ""
    output: Output = Output()

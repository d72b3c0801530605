"""What a run reports, in the same words whichever CLI it is."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True)
class Usage:
    """Input leaves out cached reads and includes cache writes. An unknown cost is None, never 0."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.input_tokens, self.cached_tokens, self.output_tokens

    @property
    def tokens(self) -> int:
        return sum(self.counts)

    def __add__(self, other: "Usage") -> "Usage":
        return self._combine(other, 1)

    def __sub__(self, other: "Usage") -> "Usage":
        return self._combine(other, -1)

    def _combine(self, other: "Usage", sign: int) -> "Usage":
        # Rounded, or float error would leave a speck of cost where there is none.
        cost = round((self.cost_usd or 0) + sign * (other.cost_usd or 0), 10)
        return Usage(
            max(0, self.input_tokens + sign * other.input_tokens),
            max(0, self.cached_tokens + sign * other.cached_tokens),
            max(0, self.output_tokens + sign * other.output_tokens),
            cost if cost > 0 else None,
        )


class Cause(StrEnum):
    LOGIN = "login"
    CREDIT = "credit"
    USAGE_LIMIT = "usage_limit"
    RATE_LIMIT = "rate_limit"
    PROVIDER = "provider"
    UNKNOWN_CONVERSATION = "unknown_conversation"
    DENIED = "denied"
    BUDGET = "budget"  # the CLI reached the limit that it was given
    OVERFLOW = "overflow"  # the conversation no longer fits the model
    OWN_SANDBOX = "own_sandbox"  # the CLI's own sandbox cannot start, so it can run no command
    OTHER = "other"


@dataclass(frozen=True)
class Failure:
    cause: Cause
    message: str
    resets_at: float | None = None


@dataclass(frozen=True)
class Opened:
    conversation: str


@dataclass(frozen=True)
class TurnBegan:
    """The CLI is at work, whatever it reported before."""


@dataclass(frozen=True)
class Said:
    text: str


@dataclass(frozen=True)
class ToolStarted:
    """One without a name stands for calls that the CLI may be making and has not announced."""

    call_id: str
    name: str
    summary: str


@dataclass(frozen=True)
class ToolEnded:
    call_id: str
    output: str
    failed: bool


@dataclass(frozen=True)
class ToolDenied:
    name: str


@dataclass(frozen=True)
class CannotRun:
    """The CLI could not start a command. Unless another tool works, the run has failed whatever it says."""

    failure: Failure


@dataclass(frozen=True)
class Retrying:
    failure: Failure


@dataclass(frozen=True)
class Finished:
    """Success. The text is empty where the last thing said is the answer."""

    text: str


@dataclass(frozen=True)
class Failed:
    failure: Failure


@dataclass(frozen=True)
class Attempted:
    """An attempt ended, well if there is no failure. The CLI may yet make another."""

    failure: Failure | None


@dataclass(frozen=True)
class Settled:
    """No further attempt follows, so the last one is the outcome."""


@dataclass(frozen=True)
class Used:
    """One model request. Of reports that share a message id, the highest figures count."""

    usage: Usage
    message_id: str = ""
    model: str = ""


@dataclass(frozen=True)
class Billed:
    """The exact use since the previous bill, in place of the requests reported since."""

    usage: Usage
    model: str | None = None  # by which the whole run is valued, unless the CLI gives dollars


@dataclass(frozen=True)
class Charged:
    """The dollars of the whole conversation, earlier runs included."""

    usd: float


@dataclass(frozen=True)
class Totalled:
    """The use of the whole conversation, earlier runs included. The highest figures count."""

    usage: Usage
    model: str = ""


@dataclass(frozen=True)
class Covered:
    """Whether a subscription pays for the requests."""

    on_subscription: bool


Event = (
    Opened
    | TurnBegan
    | Said
    | ToolStarted
    | ToolEnded
    | ToolDenied
    | CannotRun
    | Retrying
    | Finished
    | Failed
    | Attempted
    | Settled
    | Used
    | Billed
    | Charged
    | Totalled
    | Covered
)

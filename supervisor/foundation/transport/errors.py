"""What a board can say instead of yes."""

from supervisor.foundation.errors import MeerkatError
from supervisor.foundation.vocabulary import Json


class BoardError(MeerkatError):
    """A board's refusal. Branch on ``code``, never on the message."""

    def __init__(
        self, code: str, message: str, http: int, details: Json | None = None, hint: Json | None = None
    ) -> None:
        super().__init__(message, code=code)
        self.http = http
        self.details = details or {}
        self.hint = hint

    def payload(self) -> Json:
        return {**super().payload(), "http": self.http, "details": self.details, "hint": self.hint}

    def render(self) -> str:
        advice = [str(self.hint[key]) for key in ("fix", "command", "note") if self.hint and self.hint.get(key)]
        return " ".join([f"The board refused: {self.message} ({self.code})", *advice])


class BoardUnavailable(MeerkatError):
    """An outage: no answer, no envelope, or no access. It says nothing about any card, so try again later."""

    code = "CLI_IO"


class BoardDenied(BoardUnavailable):
    """The token or the board is the wrong one. Waiting does not mend that."""


class BoardDown(BoardUnavailable):
    """Nothing listens at the address. With ``is_autostart_off``, TASKD_NO_AUTOSTART kept a board from starting."""

    def __init__(
        self, message: str, *, code: str | None = None, remedy: str | None = None, is_autostart_off: bool = False
    ) -> None:
        super().__init__(message, code=code, remedy=remedy)
        self.is_autostart_off = is_autostart_off


def unreachable(url: str, cause: str) -> BoardDown:
    return BoardDown(f"Cannot reach the board at {url} ({cause}). Start it, or correct TASKD_URL.")


def timed_out(url: str) -> BoardUnavailable:
    return BoardUnavailable(f"The board at {url} did not answer in time. Check it and the network.")


def broken(url: str, cause: str) -> BoardUnavailable:
    return BoardUnavailable(f"The connection to the board at {url} broke ({cause}). Try again.")

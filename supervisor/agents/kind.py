"""What we must know about a CLI to start it and to read what it writes."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from supervisor.agents.events import Event, Failure
from supervisor.foundation.vocabulary import Json

UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
NO_SUCH_CONVERSATION = "00000000-0000-0000-0000-000000000000"


@dataclass(frozen=True)
class Launch:
    program: Sequence[str]
    cwd: Path
    conversation: str | None = None
    model: str | None = None
    extra_args: Sequence[str] = ()
    git_dirs: Sequence[Path] = ()
    budget_usd: float | None = None  # for a CLI that can hold itself to a limit
    is_confined: bool = False  # it runs in our sandbox, inside which no sandbox of its own can start
    prompt_file: Path | None = None  # for a CLI that does not read standard input

    def default(self, *args: str, unless: Sequence[str] = ()) -> list[str]:
        """An option of ours, or nothing if the user gives it too, under its own name or one in ``unless``."""
        given = {arg.partition("=")[0] if arg.startswith("--") else arg[:2] for arg in self.extra_args}
        return list(args) if given.isdisjoint([args[0].partition("=")[0], *unless]) else []


@dataclass(frozen=True)
class SessionFile:
    """Where a CLI keeps a conversation, for one whose stream tells too little or too late."""

    folder: Callable[[Mapping[str, str]], Path]  # from the run's environment
    find: Callable[[Path, str], Path | None]  # from that folder and the conversation's id
    parse: Callable[[Json], Iterable[Event]]


@dataclass(frozen=True)
class OwnFiles:
    """A CLI's own folder, for the sandbox. A run cannot change whatever else that folder holds."""

    folder: Path
    login: tuple[str, ...]  # patterns of what stays writable
    placeholders: Mapping[str, str]  # what makes it run code, with its content if it must be made. A folder ends in /
    never_made: tuple[str, ...] = ()  # the same, where even an empty one would change what the CLI does
    private: tuple[str, ...] = ()  # folders of which each card gets its own, such as that of the conversations
    hidden: tuple[str, ...] = ()  # patterns of files that tell of other conversations
    copied: tuple[str, ...] = ()  # files that it rewrites, here or in the home. A run gets a copy
    left_out_keys: tuple[str, ...] = ()  # of those copies
    readable: tuple[Path, ...] = ()  # folders of its settings, to which it adds files of its own
    variables: Mapping[str, str] = field(default_factory=dict)
    scratch: tuple[str, ...] = ()  # small folders that no later turn needs. A run gets empty ones, which are cheaper


class Metering(Enum):
    """When a CLI tells what it has used, which decides whether a cap can stop it."""

    EXACT = auto()  # after each request
    IF_PRICED = auto()  # the same, but the built-in table lacks its usual models
    ROUGH = auto()  # a total after each request, and the figures when its turn ends
    AFTER_TURN = auto()
    UNKNOWN = auto()
    NONE = auto()


@dataclass(frozen=True)
class Kind:
    name: str
    argv: Callable[[Launch], list[str]]
    env: Mapping[str, str]
    parse: Callable[[Json], Iterable[Event]]
    explain: Callable[[str], Failure | None]
    install_hint: str
    login_hint: str
    provider_keys: tuple[str, ...]
    session_file: SessionFile | None = None
    own_files: Callable[[Mapping[str, str]], OwnFiles] | None = None  # from the run's environment
    hosts: tuple[str, ...] = ()  # of its provider, which a run may reach even where the network is closed
    bridge: Callable[[Launch], list[str]] | None = None  # what runs ``argv``, from outside any sandbox
    metering: Metering = Metering.EXACT
    interactive: Callable[[Launch], list[str]] | None = None  # opens the conversation in a terminal

    def bridge_for(self, launch: Launch) -> list[str]:
        return self.bridge(launch) if self.bridge else []


def resuming_with(option: str) -> Callable[[Launch], list[str]]:
    """The interactive command of a CLI that takes a conversation's id after ``option``."""

    def argv(launch: Launch) -> list[str]:
        program = [word for word in launch.program if word not in ("--acp", "--experimental-acp")]
        model = ["--model", launch.model] if launch.model else []
        return [*program, *([option, launch.conversation] if launch.conversation else []), *model]

    return argv


def own_folder(env: Mapping[str, str], variable: str, default: str) -> Path:
    """Where a CLI with this environment keeps its files. ``default`` starts at the home folder."""
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), default))


def uuid_to_resume(conversation: str) -> str:
    """The id if it is a UUID, else one that the CLI will refuse.

    The CLIs take other text for a title or a path, and may then open an empty conversation without a word.
    """
    return conversation if UUID.fullmatch(conversation) else NO_SUCH_CONVERSATION

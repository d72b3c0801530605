"""What the supervisor's tasks share."""

import subprocess
from dataclasses import dataclass, field

import anyio

from loopstate.store import Store
from supervisor.agents.roles import Roles
from supervisor.foundation.config import Config
from supervisor.foundation.transport.client import BoardClient
from supervisor.foundation.transport.errors import BoardUnavailable
from supervisor.keeper.client import ForkServer
from supervisor.loop.lease import Lease
from supervisor.loop.mirror import Mirror


class Bell:
    """Wakes one task. A ring while that task is busy is kept for its next wait."""

    def __init__(self) -> None:
        self._rung = anyio.Event()

    @property
    def is_rung(self) -> bool:
        return self._rung.is_set()

    def ring(self) -> None:
        self._rung.set()

    async def wait(self, timeout: float | None = None) -> None:
        with anyio.move_on_after(timeout):
            await self._rung.wait()
        self._rung = anyio.Event()


@dataclass
class Context:
    config: Config
    store: Store
    client: BoardClient | None = None
    outage: str | None = None  # why the last connection failed or ended
    is_denied: bool = False  # the outage is of our own settings' making
    mirror: Mirror = field(default_factory=Mirror)
    keepers: dict[str, "subprocess.Popen[bytes] | None"] = field(default_factory=dict)  # those that we started, by run
    nursery: ForkServer = field(default_factory=ForkServer)
    stale_briefs: set[str] = field(default_factory=set)
    last_tick_at: float | None = None
    pass_began_at: float | None = None  # None between passes
    next_due: float | None = None  # when a card that waits for a known time may go on
    driving: set[str] = field(default_factory=set)  # the jobs that have a task in the pool
    is_stopping: bool = False
    is_collecting: bool = False
    is_notifying: bool = False
    is_patrolling: bool = False
    is_in_workflow: bool = False
    only_lands: bool = False  # `accept` stands in for the supervisor, and starts no agent
    roles: Roles = field(default_factory=Roles)
    changed_deliveries: set[str] = field(default_factory=set)
    sweep_deliveries: bool = False
    lands_after: dict[str, set[str]] = field(default_factory=dict)  # a delivered card's unlanded predecessors
    merges_seen: dict[str, tuple[tuple[str, ...], tuple[bool, bool]]] = field(default_factory=dict)
    workflow_bell: Bell = field(default_factory=Bell)
    lease: Lease = field(init=False)
    tree_lock: anyio.Lock = field(default_factory=anyio.Lock)
    heartbeat_bell: Bell = field(default_factory=Bell)
    tick_bell: Bell = field(default_factory=Bell)
    courier_bell: Bell = field(default_factory=Bell)
    notifier_bell: Bell = field(default_factory=Bell)
    brief_bell: Bell = field(default_factory=Bell)
    publish_bell: Bell = field(default_factory=Bell)

    def __post_init__(self) -> None:
        self.lease = Lease.read(self.config.state.lease)

    @property
    def has_workflow_ahead(self) -> bool:
        return self.sweep_deliveries or bool(self.changed_deliveries)

    def reconsider(self, job_id: str | None = None) -> None:
        """Have the workflow look at the delivered card that this job is about, or at all of them."""
        if job_id:
            self.changed_deliveries.add(job_id)
        else:
            self.sweep_deliveries = True
        self.workflow_bell.ring()

    @property
    def is_cut_off(self) -> bool:
        return self.lease.is_lost(self.config.loop.cut_off_timeout)

    @property
    def board(self) -> BoardClient:
        if self.client is None:
            raise BoardUnavailable(self.outage or "The board has not answered yet.")
        return self.client

    def reread(self, card_id: str) -> None:
        """We changed the card. The board's event about that may come later than the next pass."""
        self.mirror.changed.add(card_id)

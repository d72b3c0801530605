"""The ``TASKD_SLA_*`` keys: their defaults, their validation, and their shape on the wire."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from supervisor.foundation.hours import Hours
from supervisor.foundation.layers import Layer, source_of
from supervisor.foundation.vocabulary import Json

MINUTES_IN_A_YEAR = 525_600
LONGEST_PERIOD = 86_400
MOST_ALERTS = 5000  # in one answer
MOST_COMMENTS = 2000  # read of one card
WHOLE_BOARD = "board"  # the card_id of a breach that belongs to no card
SLA_HOURS_KEY = "MEERKAT_TASKPANEL_SLA_HOURS"
DEFAULT_SLA_HOURS = Hours(9 * 60, 23 * 60)


@dataclass(frozen=True)
class SlaRow:
    limit_min: int
    further_min: int


DEFAULT_SLA_ROWS = {
    "blocked_clarification": SlaRow(120, 1440),
    "confirmation_gate": SlaRow(240, 1440),
    "defect_card_creation": SlaRow(1440, 2880),
    "acceptance_card_creation": SlaRow(1440, 2880),
    "heartbeat_stale": SlaRow(30, 360),
    "leader_stalled": SlaRow(60, 360),
    "question_stale": SlaRow(60, 1440),
}
# name: (default, least, most)
_PERIODS = {
    "period_seconds": (300, 1, LONGEST_PERIOD),
    "leader_lookback_days": (7, 0, 3660),
    "peer_period_min": (15, 1, 1440),
    "peer_liveness_k": (3, 1, 100),
}


def sla_key(name: str) -> str:
    return f"TASKD_SLA_{name.upper()}"


SLA_KEYS = (
    *map(sla_key, _PERIODS),
    *(sla_key(f"{row}_{bound}_min") for row in DEFAULT_SLA_ROWS for bound in ("limit", "further")),
)


@dataclass(frozen=True)
class SlaConfig:
    period_seconds: int
    leader_lookback_days: int
    peer_period_min: int
    peer_liveness_k: int
    rows: Mapping[str, SlaRow]

    def to_wire(self) -> Json:
        """The ``config`` part of ``GET /sla``."""
        periods = {name: getattr(self, name) for name in _PERIODS}
        return {"version": 1, **periods, "rows": {name: vars(row).copy() for name, row in self.rows.items()}}


def read_sla_config(layers: Sequence[Layer]) -> SlaConfig:
    periods = {name: _number(layers, sla_key(name), *bounds) for name, bounds in _PERIODS.items()}
    return SlaConfig(**periods, rows={name: _row(layers, name, row) for name, row in DEFAULT_SLA_ROWS.items()})


def _row(layers: Sequence[Layer], name: str, default: SlaRow) -> SlaRow:
    limit_key, further_key = sla_key(f"{name}_limit_min"), sla_key(f"{name}_further_min")
    limit = _number(layers, limit_key, default.limit_min, 0, MINUTES_IN_A_YEAR)
    further = _number(layers, further_key, default.further_min, 0, MINUTES_IN_A_YEAR)
    if further < limit:
        if layer := source_of(layers, further_key):
            raise layer.bad_value(further_key, f"at least {limit_key}, which is {limit}")
        if layer := source_of(layers, limit_key):
            raise layer.bad_value(limit_key, f"at most {further_key}, which is {further}")
    return SlaRow(limit, further)


def _number(layers: Sequence[Layer], key: str, default: int, least: int, most: int) -> int:
    layer = source_of(layers, key)
    if layer is None:
        return default
    text = layer.entries[key].value
    if not (re.fullmatch(r"[0-9]{1,9}", text) and least <= int(text) <= most):
        raise layer.bad_value(key, f"a whole number from {least} to {most}")
    return int(text)

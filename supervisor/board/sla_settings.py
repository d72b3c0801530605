"""Where the board finds its SLA limits and working hours. It looks on each request, so an edit needs no restart."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.foundation import envfile
from supervisor.foundation.errors import ConfigError
from supervisor.foundation.hours import Hours
from supervisor.foundation.layers import Layer, source_of
from supervisor.foundation.sla import DEFAULT_SLA_HOURS, SLA_HOURS_KEY, SLA_KEYS, SlaConfig, read_sla_config
from supervisor.foundation.userfile import read_users_file


@dataclass(frozen=True)
class SlaSettings:
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    shared_file: Path | None = None
    kind_file: Path | None = None

    def limits(self) -> SlaConfig:
        return read_sla_config(self._layers(self.shared_file, never_blank=SLA_KEYS))

    def hours(self) -> Hours:
        layer = source_of(self._layers(self.kind_file), SLA_HOURS_KEY)
        if layer is None:
            return DEFAULT_SLA_HOURS
        try:
            return Hours.parse(layer.entries[SLA_HOURS_KEY].value.strip())
        except ValueError as expected:
            raise layer.bad_value(SLA_HOURS_KEY, str(expected)) from None

    def _layers(self, file: Path | None, never_blank: tuple[str, ...] = ()) -> list[Layer]:
        environment = Layer.of_values("the board's environment", self.environ)
        if file is None:
            return [environment]
        text = envfile.parse(read_users_file(file) or "")
        for entry in text.entries:
            if entry.key in never_blank and not entry.value.strip():
                raise ConfigError(f"{file}:{entry.line}: {entry.key} is empty. Give it a value, or remove the line.")
        return [environment, Layer.of_file("file", file, text)]

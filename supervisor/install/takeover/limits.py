"""TaskPanel's default limits, where ours differ. A migrated installation keeps them."""

from dataclasses import replace

from supervisor.foundation.config import Config
from supervisor.foundation.layers import Layer
from supervisor.foundation.settings import LoopSettings
from supervisor.foundation.vocabulary import PREFIX

OLD_DEFAULTS = {
    f"{PREFIX}MAX_CONCURRENCY": "8",
    f"{PREFIX}SESSION_TURN_TIMEOUT": "1800",
    f"{PREFIX}CARD_BUDGET_USD": "off",
    f"{PREFIX}DAILY_BUDGET_USD": "off",
}
IN_WORDS = "8 cards at once, 30 minutes a run and no budget"


def with_coming_limits(config: Config) -> Config:
    """No card runs until old state is migrated, so our own defaults would promise caps that never hold."""
    if not config.unmigrated:
        return config
    layers = (*config.loop_layers, Layer.of_values("kept from TaskPanel", OLD_DEFAULTS))
    return replace(config, loop=LoopSettings.from_layers(layers), loop_layers=layers)

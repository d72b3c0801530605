"""From delivered to done: observe a card, decide on one action, and apply it."""

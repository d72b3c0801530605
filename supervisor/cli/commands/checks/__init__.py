"""Commands that check this machine and its settings. They only read."""

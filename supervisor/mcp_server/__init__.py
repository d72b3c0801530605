"""``meerkat mcp``: the user's interactive agent queues cards and reads results. It can accept and run nothing."""

"""``audit-config``: everything that is wrong with the settings, and where each value comes from."""

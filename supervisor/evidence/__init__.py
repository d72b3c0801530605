"""Warnings about delivered work: what its checks and its agent's summary would not tell whoever accepts it."""

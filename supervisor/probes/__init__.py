"""Probes, which only read: detect, audit-config and doctor."""

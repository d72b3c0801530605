"""Meerkat: runs coding agents on task cards, checks the results and delivers them."""

__version__ = "0.1.0"

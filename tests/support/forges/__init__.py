"""Forges for tests: a real Gitea and a stand-in for GitHub, behind the one interface of ``hub.py``."""

"""The embedded board: pure rules, a SQLite store and HTTP routes."""

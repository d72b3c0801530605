"""The embedded board: pure rules, a SQLite store, and routes that join the two."""

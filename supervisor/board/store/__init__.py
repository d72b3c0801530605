"""The board's SQLite file: opening it, and every query."""

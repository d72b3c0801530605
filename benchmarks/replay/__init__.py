"""Real histories and planted weakenings, delivered to a real supervisor, to measure its warnings."""

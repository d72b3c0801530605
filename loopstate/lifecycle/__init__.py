"""A job's life cycle: its states, the table of transitions between them, and how a job is stored."""

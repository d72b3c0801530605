"""The morning report: what needs the user, what became of each card, and what it cost."""

"""Background tasks that are on no card's path."""

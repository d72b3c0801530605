"""Commands that start and stop the supervisor, its service and its board."""

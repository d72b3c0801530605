"""All that the supervisor reads from the board or writes to it."""

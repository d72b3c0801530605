"""Two real supervisors and a real board in one thread, among simulated keepers, agents and time."""

"""The keeper, a small parent for each run, and how we start, watch and stop one."""

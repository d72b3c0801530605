"""A fault campaign: real supervisors, keepers, git and a board take cards to their landing while they are killed."""

"""Where a card is worked on: repositories, worktrees and commits."""

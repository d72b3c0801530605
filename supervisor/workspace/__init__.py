"""Where a card is worked on: repositories, worktrees, commits and merges."""

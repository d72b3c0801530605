"""How each stack is installed and tested in a fresh worktree, as pure functions of what is committed."""

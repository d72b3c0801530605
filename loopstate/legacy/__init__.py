"""The state that TaskPanel's Node loop leaves behind. Nothing here writes to it."""

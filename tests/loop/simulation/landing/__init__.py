"""One real supervisor takes cards to the merge branch of a real repository, while a user and agents move its refs."""

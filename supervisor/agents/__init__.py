"""One module for each kind of agent: arguments in, typed events out."""

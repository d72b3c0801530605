"""One plain function for each route: it reads a ``Call``, asks the rules, and returns the answer's data."""

"""Many cards from one file: it is read into rows, checked as a whole, and only then written to the board."""

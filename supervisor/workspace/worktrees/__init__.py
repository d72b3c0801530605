"""The checkouts that jobs work in: making them, committing in them and removing them."""

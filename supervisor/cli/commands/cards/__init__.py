"""Commands that add cards, change them and decide on them."""

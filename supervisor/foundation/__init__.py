"""The vocabulary, settings and board transport that every other layer shares."""

"""One process under a keeper: starting it, following it, and judging how it ended."""

"""Commands that show cards, runs and spend. They work while the supervisor is down."""

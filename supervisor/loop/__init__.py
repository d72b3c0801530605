"""The supervisor: the tick admits cards, and the pool takes them to delivery."""

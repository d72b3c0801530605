"""Bringing branches together: stacking one card on another, landing a card, and detecting a merge."""

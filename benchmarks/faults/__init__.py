"""A fault campaign: real supervisors, keepers and a board work through cards while they are killed at random."""

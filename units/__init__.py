"""The operating system's service: one description, and a renderer and a manager for each scheduler."""

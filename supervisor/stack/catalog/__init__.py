"""The catalog of skills, with its roster and preload mapping. None is built in."""

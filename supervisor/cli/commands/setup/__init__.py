"""Commands that set up projects and settings, and the demo."""

"""Commands that set up projects, settings and the tools around Meerkat, and the demo."""

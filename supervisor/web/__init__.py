"""The dashboard, and the report as a page."""

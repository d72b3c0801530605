"""``meerkat stack``: from a repository, a description or an intent to the skills that its agents need."""

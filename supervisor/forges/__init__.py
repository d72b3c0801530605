"""Working in a team: issues come in from a forge, and pull requests go out to it.

``forge.py`` is what Meerkat asks of a forge, and ``github.py`` and ``gitea.py`` answer it. ``watch.py`` polls each
project's forge and sends its outbox. What becomes of a card is decided in ``loop/acceptance/on_forge.py``.
"""

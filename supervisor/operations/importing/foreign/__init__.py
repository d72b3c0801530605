"""Other tools' plans. An adapter knows one tool's shape, and reads a ``Document`` into ``Item``s. All of it is pure."""

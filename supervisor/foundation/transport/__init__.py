"""How a board is found, started and spoken to. One code path serves the embedded board and a real taskd."""

"""Installing: the program, the service, and taking over from TaskPanel's loop."""

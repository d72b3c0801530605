"""What is installed and running on this machine, in the JSON shape of TaskPanel's own detection."""

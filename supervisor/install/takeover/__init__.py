"""Taking over from TaskPanel's Node loop, and the way back."""

"""What the board allows. Nothing here reads a clock or the database: time and facts are arguments."""

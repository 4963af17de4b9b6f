"""What every command shares: printing, reading lines, and the dialogue that saves after each answer."""

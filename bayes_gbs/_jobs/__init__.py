"""The ready-made jobs. Each has its belief, its readers, its loader and its command, and imports no other."""

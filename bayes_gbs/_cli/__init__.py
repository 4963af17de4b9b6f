"""Layer 7: argument parsing and printing."""

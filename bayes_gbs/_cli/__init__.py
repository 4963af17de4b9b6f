"""Layer 6: argument parsing and printing."""

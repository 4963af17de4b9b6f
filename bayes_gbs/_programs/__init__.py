"""Layer 3: problems from the user's own NumPyro program."""

"""Problems from the user's own NumPyro program."""

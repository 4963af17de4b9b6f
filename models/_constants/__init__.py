"""The constants of the programs. The fast paths read them too, so nothing here needs JAX."""

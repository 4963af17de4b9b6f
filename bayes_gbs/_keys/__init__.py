"""Layer 3: identification keys, as plain data and as a likelihood."""

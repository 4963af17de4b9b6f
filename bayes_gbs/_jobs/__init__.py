"""Layer 4: the jobs built on the loop. None imports another."""

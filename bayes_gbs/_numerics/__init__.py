"""Layer 0: arithmetic, argument checks and encodings that know nothing of searches."""

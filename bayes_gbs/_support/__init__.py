"""Layer 0: text, checks, progress and the disk, which know nothing of searches."""

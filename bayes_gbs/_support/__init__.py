"""Text, checks, progress and the disk, which know nothing of searches."""

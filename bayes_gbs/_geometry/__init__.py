"""Layer 1: cells, neighbors and coherence of bare sign matrices."""

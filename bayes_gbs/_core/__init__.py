"""Layer 1: the belief, the loop, its result, its stopping rule and its saved form."""

"""Models with a state, or with latents that are drawn afresh for each answer."""

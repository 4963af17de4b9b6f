"""Layer 2: finite classes of hypotheses, with their likelihoods, their noise and their posterior."""

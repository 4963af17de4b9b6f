"""Finite classes of hypotheses, with their likelihoods, their noise and their posterior."""

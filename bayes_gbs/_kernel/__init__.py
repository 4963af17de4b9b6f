"""Kernel halfspaces: the zero-one-loss learner and its Bayesian form."""

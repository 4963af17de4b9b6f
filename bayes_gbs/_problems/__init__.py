"""Layer 2: problems, their likelihoods, and the reader of files."""

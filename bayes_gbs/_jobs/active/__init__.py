"""Active learning with kernel halfspaces."""

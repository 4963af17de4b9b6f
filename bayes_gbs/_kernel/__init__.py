"""Layer 3: kernel halfspaces, and active learning with them."""

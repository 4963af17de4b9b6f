"""Kernel halfspaces, and active learning with them."""

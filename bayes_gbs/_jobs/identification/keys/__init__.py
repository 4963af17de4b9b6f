"""Identification keys, as plain data and as a likelihood."""

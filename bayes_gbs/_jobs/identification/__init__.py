"""Identifying a specimen from a table, a key or past cases."""

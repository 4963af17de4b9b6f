"""The commands that read a table, a key or cases."""

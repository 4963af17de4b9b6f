"""A file as a sheet of text, and what each of its columns is."""

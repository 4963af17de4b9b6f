"""The parser of the command line, which hands each command to its job."""

"""Reading a table or a taxonomist's key as a `Key`."""

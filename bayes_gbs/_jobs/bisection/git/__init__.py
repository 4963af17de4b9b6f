"""Repositories and lists, the places where they are checked out, and the processes that test them."""

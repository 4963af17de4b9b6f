"""Layer 4: repositories and lists, the places where they are checked out, and the processes that test them."""

"""Layer 4: repositories, worktrees and the processes that test them."""

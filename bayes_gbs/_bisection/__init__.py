"""Layer 3: bisection of a flaky failure."""

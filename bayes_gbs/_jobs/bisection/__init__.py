"""Bisection of a flaky failure."""

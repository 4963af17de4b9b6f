"""Many searches of any belief."""

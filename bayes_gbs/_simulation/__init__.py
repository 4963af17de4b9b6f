"""Layer 4: many searches of any belief."""

"""Layer 4: reading tables and predictions from files."""

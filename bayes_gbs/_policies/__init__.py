"""Layer 2: choosing the queries of a finite class."""

"""Layer 3: the loop, its result and saved form, the policies and the certificate."""

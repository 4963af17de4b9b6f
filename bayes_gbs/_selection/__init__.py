"""Layer 3: choosing the best of many trained models with few labels."""

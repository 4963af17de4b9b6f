"""Layer 5: problems learned from labelled cases."""

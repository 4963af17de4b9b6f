"""Problems learned from labelled cases."""

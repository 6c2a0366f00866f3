"""Format detection, and one reader per input format."""

"""Many tasks from a few recorded episodes."""

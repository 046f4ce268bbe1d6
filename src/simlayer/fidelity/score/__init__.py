"""`score`: a world's predictions against held-out episodes."""

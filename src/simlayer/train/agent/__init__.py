"""Training an agent inside worlds."""

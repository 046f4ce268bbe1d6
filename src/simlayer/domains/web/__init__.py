"""A web browser."""

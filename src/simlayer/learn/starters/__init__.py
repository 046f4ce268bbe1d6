"""Worlds to start from when there are no recordings."""

"""Fictional worlds, and more scenarios from a few."""

"""Worlds as tasks in Harbor's format. Harbor itself is never imported."""

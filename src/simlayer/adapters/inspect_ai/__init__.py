"""Worlds as a task of Inspect AI."""

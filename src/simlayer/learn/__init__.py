"""Recordings in, a world out."""

"""Readers for other tools' logs."""

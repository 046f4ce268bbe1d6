"""A Linux shell and its files."""

"""Measures of worlds and agents."""

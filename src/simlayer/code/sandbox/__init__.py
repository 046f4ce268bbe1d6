"""Runs `tools.py` under bubblewrap, in a process that has nothing of the user's."""

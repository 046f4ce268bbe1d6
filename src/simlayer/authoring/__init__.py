"""The build loop: a language model or a coding agent writes `tools.py`, and the recordings judge it."""

"""A world's `tools.py` as a source of answers, and how its state follows real replies."""

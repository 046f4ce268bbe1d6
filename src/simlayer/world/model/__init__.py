"""A language model as a source of answers."""

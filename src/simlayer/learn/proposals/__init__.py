"""Rules that a language model proposes."""

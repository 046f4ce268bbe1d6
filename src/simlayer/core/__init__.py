"""The nouns that every other package shares: records, state, files and errors."""

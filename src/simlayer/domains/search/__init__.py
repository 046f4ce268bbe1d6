"""A search engine and its pages."""

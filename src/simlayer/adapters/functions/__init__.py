"""Plain Python functions as tools."""

"""The rule engine: expressions, templates and state changes, all read from data."""

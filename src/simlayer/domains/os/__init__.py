"""A desktop program."""

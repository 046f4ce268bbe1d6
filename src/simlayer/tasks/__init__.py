"""Tasks: their checks and constraints, their user, and grading an episode."""

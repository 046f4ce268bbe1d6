"""`shadow`: a world's predictions against live traffic."""

"""Tools that take SQL, backed by SQLite."""

"""Search worlds about things that do not exist: a database, pages written from it, and tasks answered by SQL."""

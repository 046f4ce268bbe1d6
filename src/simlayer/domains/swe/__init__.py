"""A code repository, and the tools that read, edit and run it."""

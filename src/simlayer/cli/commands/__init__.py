"""A module a command. Each has `register(app)`, and is found by being here."""

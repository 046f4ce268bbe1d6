from models.scripted import own_settings, server  # noqa: F401

"""The engine that the web, Android and OS domains share. Their screens are accessibility trees, as text."""

"""How well a world matches the real environment: `score`, `audit` and `shadow`."""

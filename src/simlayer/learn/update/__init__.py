"""Learning again over an existing world, without losing what it holds."""

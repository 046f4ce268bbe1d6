"""A world on disk, and the simulations that run in it."""

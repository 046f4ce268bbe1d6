"""The public `World` and `Simulation`, which join a world's sources with its tasks, and the ways to run them."""

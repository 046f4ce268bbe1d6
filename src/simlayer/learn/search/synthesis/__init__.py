"""Finding an expression that gives a wanted value in each of a set of examples."""

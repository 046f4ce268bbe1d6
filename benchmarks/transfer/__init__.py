"""Whether what an agent learns in simulation holds outside it. `docs/results.md` has the methods and the results."""

"""Whether what an agent learns in simulation holds outside it. `docs/transfer.md` has the methods and the results."""

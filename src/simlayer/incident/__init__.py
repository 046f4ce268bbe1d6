"""`simlayer incident`: one bad run becomes a task that the run fails. `drafting.py` has the steps in their order."""

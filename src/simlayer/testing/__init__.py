"""`simlayer test`: an agent on a world's tasks, clean and under faults. `suite.Suite` is the way in."""

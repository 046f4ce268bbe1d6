"""`simlayer test`: an agent on a world's tasks, clean and under faults. `suite.run_suite` is the way in."""

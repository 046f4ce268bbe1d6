from simlayer.domains.swe.starter import example_state as example_state

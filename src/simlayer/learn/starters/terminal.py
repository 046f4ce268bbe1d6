from simlayer.domains.terminal.starter import starter as starter

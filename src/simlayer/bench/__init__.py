"""AgentWorldBench: running a world model on its rows, judging the predictions, and exporting rows of your own."""

"""AgentWorldBench: predict its rows, judge the predictions, and score them. `docs/bench.md` is the reference."""

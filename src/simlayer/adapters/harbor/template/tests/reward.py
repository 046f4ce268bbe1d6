"""Turns the outcome that the world's container wrote into Harbor's rewards. With none, the trial is an error."""

import json
import sys
from pathlib import Path

outcome_file, reward_file = map(Path, sys.argv[1:])
if not outcome_file.exists():
    sys.exit("The world's server left no outcome: it failed, or was stopped while it graded.")
outcome = json.loads(outcome_file.read_bytes())
print(json.dumps(outcome, indent=1))
if outcome["reward"] is None:
    sys.exit("The episode is void, so it has no reward.")
passed = outcome["status"] == "passed"
reward_file.write_text(
    json.dumps({"reward": outcome["reward"], "passed": int(passed), "unknown": int(outcome["unknown"])})
)

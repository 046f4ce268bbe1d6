"""Runs the taskset with verifiers' own loader, harness and tool server, and prints each rollout.

Its arguments are the URL of the agent's model and the taskset's settings as JSON.
"""

import asyncio
import json
import sys
from pathlib import Path

from verifiers.v1.clients import ModelContext
from verifiers.v1.configs.cli.eval import EvalConfig
from verifiers.v1.runtimes.subprocess import SubprocessRuntime
from verifiers.v1.utils.loaders import load_environment


async def with_this_python(self, script, *_, **__):
    """verifiers would download uv, to install packages for its agent that are here already."""
    path = Path("agent.py").resolve()
    if not path.exists():
        path.write_bytes(script if isinstance(script, bytes) else script.encode())
    return [sys.executable, str(path)]


async def main(url, taskset):
    SubprocessRuntime.prepare_uv_script = with_this_python
    config = EvalConfig.model_validate(
        {
            "env": {"taskset": {"id": "simlayer-taskset", **taskset}, "agent": {"runtime": {"type": "subprocess"}}},
            "model": "m",
            "client": {"type": "eval", "base_url": url, "api_key_var": "AGENT_KEY"},
            "push": False,
        }
    )
    env, context = load_environment(config.env), ModelContext(client=config.client, model="m", sampling=config.sampling)
    async with env.serving():
        episodes = await asyncio.gather(*(env.run_episode(task, context) for task in env.taskset))
    seen = {
        trace.task.data.name: {
            "reward": trace.reward,
            "errors": [error.message for error in trace.errors],
            "stop": trace.stop_condition,
        }
        for episode in episodes
        for trace in episode.traces
    }
    print(json.dumps(seen))


asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))

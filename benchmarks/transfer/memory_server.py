"""Episodes on the real `@modelcontextprotocol/server-memory`. Every reply, and all that is graded, is the server's."""

import atexit
import sys
import tempfile
from functools import cache
from pathlib import Path

import simlayer
from simlayer.formats.functions import by_function_name
from simlayer.runtime.conditions import schedule_for_seed
from simlayer.runtime.rollout import Outcome
from simlayer.tasks.calls import value_of
from simlayer.tasks.changes import between, mismatch
from simlayer.tasks.context import CheckContext
from simlayer.train.agent.environments import CurriculumEnvFactory

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/helpers"))
import mcp_programs


@cache
def _server():
    folder = tempfile.TemporaryDirectory()
    server = simlayer.connect(mcp_programs.memory(file := Path(folder.name, "memory.jsonl")))
    atexit.register(folder.cleanup)
    atexit.register(server.close)
    return server, file


class _Graph:
    """The server reads its file anew for each call, so episodes share one process, and each brings its own file."""

    def __init__(self):
        (self._server, self._file), self._stored = _server(), b""
        self.tools = self._server.tools

    def step(self, tool, arguments=None, *, server=None):
        self._file.write_bytes(self._stored)
        reply = self._server.step(tool, arguments)
        self._stored = self._file.read_bytes()
        return reply


class RealRollout:
    """What a trainer uses of a `Rollout`, with the same reward."""

    def __init__(self, task, seed, schedule):
        self.task, self.prompt, self._graph, self.met_fault = task, task.prompt, _Graph(), False
        self.functions = by_function_name(self._graph.tools)
        for call in task.spec.setup:
            self._graph.step(call.tool, call.arguments)
        self._start = value_of(self._graph.step("read_graph"))
        self._faulty = simlayer.with_faults(self._graph, schedule, seed=seed) if schedule else self._graph

    def call(self, name, arguments):
        reply = self._faulty.step(name, arguments)
        self.met_fault |= reply.fault is not None
        return reply

    def finish(self, answer):
        if answer is None:
            return Outcome("failed", 0.0)
        asked, found = (
            self.task.spec.checks[0].changes,
            list(between(self._start, value_of(self._graph.step("read_graph")))),
        )
        changed = not mismatch(asked, found)
        told = [
            check.run(CheckContext({"answer": answer, "calls": []}, [], None, self.prompt))[0]
            for check in self.task.checks[1:]
        ]
        earned = [changed, *told] if asked else [changed and all(told)]
        return Outcome("passed" if all(earned) else "failed", sum(earned) / len(earned))


class RealEnvFactory(CurriculumEnvFactory):
    """The world gives only the tasks, and the call at which a fault is aimed."""

    def begin(self, row, faults):
        world, task, seed = self.worlds.world(row["world"]), row["task"], row["seed"]
        return RealRollout(world.task(task), seed, schedule_for_seed(world, task, seed, faults))

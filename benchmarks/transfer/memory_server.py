"""`@modelcontextprotocol/server-memory`: the real one, and a world learned from the demo's recordings of it."""

import atexit
import sys
import tempfile
from functools import cache
from importlib.resources import files
from pathlib import Path

import simlayer
from simlayer.learn.learner import learn_folder

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/helpers"))
import mcp_programs


def learned_world(folder):
    if not folder.exists():
        learn_folder([files("simlayer.demo") / "train.jsonl"], folder)
    return simlayer.load(folder)


class RealServer:
    """It starts empty. The server reads its file anew for each call, so all share one process and swap the file."""

    def __init__(self):
        (self._server, self._file), self._stored = _process(), b""

    def step(self, tool, arguments):
        self._file.unlink(missing_ok=True)  # writing over a file makes some file systems wait for the disk
        self._file.write_bytes(self._stored)
        reply = self._server.step(tool, arguments)
        self._stored = self._file.read_bytes()
        return reply


@cache
def _process():
    folder = tempfile.TemporaryDirectory()
    server = simlayer.connect(mcp_programs.memory(file := Path(folder.name, "memory.jsonl")))
    atexit.register(folder.cleanup)
    atexit.register(server.close)
    return server, file

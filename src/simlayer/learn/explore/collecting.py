"""`explore`: episodes from a server, a real environment or a world, which is started afresh for each."""

import logging
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.environment import Environment
from simlayer.core.errors import InputError
from simlayer.core.files import PathLike
from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.core.progress import Progress, silent
from simlayer.core.recording import record
from simlayer.core.records import tool_id
from simlayer.domains.mcp.environment import McpServer
from simlayer.learn.explore.explorer import Explorer, read_only

log = logging.getLogger(__name__)


class ToolCoverage(Struct):
    name: str
    allowed: bool
    calls: int = 0
    succeeded: int = 0


class Exploration(Struct):
    episodes: list[str]
    steps: int
    tools: list[ToolCoverage]


def collect(
    start: Callable[[int], Environment],
    output: PathLike,
    *,
    episodes: int = 1,
    steps: int = 100,
    seed: int = 0,
    allow: Sequence[str] = (),
    skip: Sequence[str] = (),
    values: Sequence[str] = (),
    reset: str | None = None,
    redact: Sequence[str] = (),
    command: Sequence[str] = (),
    progress: Progress = silent,
) -> Exploration:
    """`start` gets the episode's number. `values` are `NAME=VALUE`. `reset` is a shell command that runs before each.

    `command` is the server's, if it has one.
    """
    given, total = _parsed(values), episodes * steps
    names: list[str] = []
    coverage: dict[str, ToolCoverage] = {}
    # A server is often told on its command line where it may work.
    hints = [str(Path(word).absolute()) for word in command[1:] if word and os.path.isdir(word)]  # noqa: PTH112
    for number in range(episodes):
        if reset and (status := subprocess.run(reset, shell=True, stdout=sys.stderr, check=False).returncode):
            raise InputError(f"the --reset command exited with status {status}")
        with closing(start(number)) as real, record(real, output, redact=redact) as recorded:
            explorer = Explorer(recorded, seed=f"{seed}/{number}", allow=allow, skip=skip, values=given, hints=hints)
            lasting = isinstance(getattr(real, "inner", real), McpServer) and not reset
            if number == 1 and lasting and not all(map(read_only, explorer.tools.values())):
                log.warning("if the server keeps its state on disk, pass --reset, so that all episodes start alike")
            for name in map(tool_id, real.tools):
                coverage.setdefault(name, ToolCoverage(name, name in explorer.tools))
            episode = explorer.run(steps, lambda what, done, _: progress(what, len(names) * steps + done, total))
            names.append(recorded.id)
        for step in episode.steps:
            coverage[step.action.tool_id].calls += 1
            coverage[step.action.tool_id].succeeded += not step.reply.failed
    return Exploration(names, total, list(coverage.values()))


def _parsed(values: Iterable[str]) -> dict[str, list[Json]]:
    given: dict[str, list[Json]] = {}
    for pair in values:
        name, equals, text = pair.partition("=")
        if not (name and equals):
            raise InputError(f"--value takes NAME=VALUE, not {pair!r}")
        given.setdefault(name, []).append(text if (value := jsontext.parsed(text)) is NOT_JSON else value)
    return given

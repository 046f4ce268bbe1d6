"""An agent that is a command. It is given its run's MCP config or base URL, and its stdout is its answer."""

import os
import re
import shlex
import shutil
import tempfile
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from simlayer.core import jsontext
from simlayer.core.errors import InputError, suggest
from simlayer.core.jsontext import encodable
from simlayer.runtime.rollout import Ending, EpisodeOver, Rollout
from simlayer.runtime.world import World
from simlayer.serve.config import ROUTE, http_config
from simlayer.testing.agent import AgentAttempt
from simlayer.testing.gateway import Gateway
from simlayer.testing.outages import TEMPORARY_FAILURE, outage_in
from simlayer.testing.printed import read_tail
from simlayer.workers.child_process import ChildProcess, describe_exit

_NAMES = ("prompt", "mcp_config", "mcp_stdio_config", "mcp_url", "base_url", "task", "seed")
_PLACEHOLDER = re.compile(rf"\{{({'|'.join(_NAMES)})\}}")
_MEANT_AS_ONE = re.compile(r"(?:--[\w-]+=)?\{(mcp[\w-]*)\}")  # a whole argument, so that inline code keeps its braces
_LONGEST_VARIABLE = 30_000  # characters; Linux refuses to start a program with one over 128 KiB


class CommandAgent:
    """An `AgentUnderTest` that is a command line with placeholders."""

    def __init__(self, command: str, world: World, server_name: str) -> None:
        """`server_name` is for a world whose server has none."""
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise InputError(f"cannot read the agent's command: {str(error).lower()}") from None
        if not self._words or shutil.which(self._words[0]) is None:
            hint = "for a Python function, write FILE.py:FUNCTION"
            raise InputError(f"cannot find the agent's program {(self._words or [''])[0]!r}; {hint}")
        for found in filter(None, map(_MEANT_AS_ONE.fullmatch, self._words)):
            if found[1] not in _NAMES:
                raise InputError(f"--agent: no placeholder is called {found[1]!r}; {suggest(found[1], _NAMES)}")
        if "{base_url}" in command and not world.toolbox.routes:
            raise InputError("--agent: {base_url} is for a world with HTTP routes, and this one has none")
        self.name, self._world, self._server_name = command, world, server_name
        self._lock = threading.Lock()
        self._gateway: Gateway | None = None
        self._running: set[ChildProcess] = set()
        self._closed = False

    def run(self, rollout: Rollout) -> AgentAttempt:
        with self._lock:
            gateway = self._gateway = self._gateway or Gateway(self._world)
        with (
            gateway.serving(rollout) as name,
            gateway.serving_routes(name) if self._world.toolbox.routes else nullcontext() as base_url,
            tempfile.TemporaryDirectory(prefix="simlayer-") as scratch,
        ):
            folder = Path(scratch)
            config = http_config(self._world, self._server_name, gateway.url, episode=name)
            (folder / "mcp.json").write_bytes(jsontext.dumps(config))
            (folder / "mcp-stdio.json").write_bytes(jsontext.dumps(gateway.on_stdio(config, name)))
            values = {
                "prompt": encodable(rollout.request.replace("\0", "")),
                "mcp_config": str(folder / "mcp.json"),
                "mcp_stdio_config": str(folder / "mcp-stdio.json"),
                "mcp_url": f"{gateway.url}{ROUTE}?episode={name}",
                **({"base_url": base_url} if base_url else {}),
                "task": rollout.task.id,
                "seed": str(rollout.sim.config.seed),
            }
            status = self._wait(self._start(values, folder), rollout)
            answer, output = read_tail(folder / "out").strip(), read_tail(folder / "err")
        attempt = AgentAttempt(answer=answer, output=output)
        if status:
            outage = outage_in(output) or (status == TEMPORARY_FAILURE and f"it exited with status {status}")
            ending = describe_exit(status)
            ending += f": {said}" if (said := output.strip().rpartition("\n")[2].strip()) else ""
            attempt.ending = Ending("outage", outage) if outage else Ending("crashed", f"it {ending}")
        return attempt

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._running:
                process.kill()
        if self._gateway:
            self._gateway.close()

    def _start(self, values: dict[str, str], folder: Path) -> ChildProcess:
        # No shell stands between, so a prompt is one argument, whatever it holds.
        words = [_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in self._words]
        variables = {f"SIMLAYER_{key.upper()}": text for key, text in values.items() if len(text) < _LONGEST_VARIABLE}
        (folder / "in").write_bytes(b"" if "{prompt}" in self.name else values["prompt"].encode())
        with (
            (folder / "in").open("rb") as stdin,
            (folder / "out").open("wb") as stdout,
            (folder / "err").open("wb") as stderr,
            self._lock,
        ):
            if self._closed:
                raise EpisodeOver("the test is over")
            streams: dict[str, Any] = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            process = ChildProcess(words, role="the agent", env=os.environ | variables, **streams)
            self._running.add(process)
        return process

    def _wait(self, process: ChildProcess, rollout: Rollout) -> int:
        rollout.restart_timer()
        try:
            while rollout.stopped is None and process.wait(0.1) is None:
                pass
        finally:
            with self._lock:
                self._running.discard(process)
            status = process.close()
        return status

"""A world as an environment of mini-swe-agent. That package is needed only to end an agent's run."""

import shlex
from os import fspath
from typing import Any, Final

from msgspec import Struct, to_builtins

from simlayer.core.errors import InputError
from simlayer.domains.swe.shell_text import parse_output
from simlayer.domains.swe.style import Style
from simlayer.domains.swe.tools import SHELLS
from simlayer.domains.terminal import files
from simlayer.domains.terminal.notes import notes_of
from simlayer.runtime.world import World, load
from simlayer.storage.document import SpecError, convert, describe
from simlayer.storage.files import PathLike

_FINISHED: Final = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
_MACHINE: Final = {"system": "Linux", "node": "sandbox", "release": "6.1.0", "version": "#1 SMP", "machine": "x86_64"}


class EnvironmentConfig(Struct, kw_only=True):
    """The `environment` section of mini-swe-agent's configuration. Options of its other classes are passed over."""

    world: str = ""
    task: str | None = None
    seed: int = 0
    faults: Any = None
    strict: bool = False
    model: str | None = None
    base_url: str | None = None
    allow_code: bool = False
    execute: bool = False
    cwd: str = ""


class MiniSweAgentEnvironment:
    """Runs each of mini-swe-agent's commands in a simulation of a terminal or SWE world, which is kept as `sim`.

        environment:
          environment_class: simlayer.adapters.MiniSweAgentEnvironment
          world: worlds/repo

    Args:
        world: The world's folder, or a loaded world. It needs a shell tool such as `bash`.
        **options: `task`, `seed`, `faults` and `strict` as in `World.start`; `model`, `base_url`, `allow_code` and
            `execute` as in `simlayer.load`; and `cwd`, the directory in which each command starts. Others are ignored.

    Raises:
        InputError: The world is missing or has no shell, or an option has the wrong type.
    """

    def __init__(self, world: World | PathLike | None = None, **options: Any) -> None:
        if world is None:
            raise InputError("the environment needs `world`, the folder of a terminal or SWE world")
        try:
            self.config = config = convert(
                {k: options[k] for k in EnvironmentConfig.__struct_fields__ if k in options}, EnvironmentConfig
            )
        except SpecError as spec_error:
            raise InputError(f"environment: {describe(spec_error)}") from None
        if not isinstance(world, World):
            config.world = fspath(world)
            world = load(
                world,
                model=config.model,
                base_url=config.base_url,
                allow_code=config.allow_code,
                execute=config.execute,
            )
        offered = {tool["name"] for tool in world.tools}
        if not (shells := [name for name in ("bash", *SHELLS) if name in offered]):
            raise InputError(f"{config.world or 'the world'} has no `bash` tool; make one with `simlayer new swe`")
        self._tool = shells[0]
        self.sim = world.start(task=config.task, seed=config.seed, faults=config.faults, strict=config.strict)
        self._home = config.cwd or files.cwd(self.sim.sim_state.state)

    def execute(self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None) -> dict[str, Any]:
        """As in mini-swe-agent's own environments, each command starts in the same directory."""
        command, place = action.get("command", ""), cwd or self._home
        if place != files.cwd(self.sim.sim_state.state):
            command = f"cd {shlex.quote(place)} && {command}"
        reply = self.sim.step(self._tool, {"command": command})
        said, status = parse_output(self._tool, Style(), reply)
        code = (status if status > 1 else notes_of(self.sim.sim_state.state).status or 1) if said.is_error else 0
        first, _, submission = said.text.lstrip().partition("\n")
        if first.strip() == _FINISHED and not code:
            from minisweagent.exceptions import Submitted

            extra = {"exit_status": "Submitted", "submission": submission}
            raise Submitted({"role": "exit", "content": submission, "extra": extra})
        return {"output": said.text, "returncode": code, "exception_info": ""}

    def get_template_vars(self, **given: Any) -> dict[str, Any]:
        return {**self._settings(), "cwd": self._home, **_MACHINE, "processor": "", **given}

    def serialize(self) -> dict[str, Any]:
        """The trajectory also gets each answer's source, which the agent never sees."""
        config = {"environment": self._settings(), "environment_type": f"simlayer.adapters.{type(self).__name__}"}
        return {"info": {"config": config, "sources": [step.source for step in self.sim.episode.steps]}}

    def _settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = to_builtins(self.config, enc_hook=str)
        return settings

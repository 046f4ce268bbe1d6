"""Starting the real environment of a domain."""

from collections.abc import Sequence
from pathlib import Path

from simlayer.core import jsontext
from simlayer.core.environment import ClosingEnvironment
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.domains import domain as domain_named
from simlayer.domains.parts import Launch
from simlayer.storage.files import PathLike


def launch(
    domain: str,
    *,
    directory: PathLike | None = None,
    state: JsonObject | None = None,
    url: str | None = None,
    command: Sequence[str] = (),
    device: str | None = None,
    sandbox: bool = True,
    seed: int = 0,
    timeout: float = 120.0,
) -> ClosingEnvironment:
    """A real shell, repository, browser, desktop program or phone, as an `Environment`.

        with simlayer.record(simlayer.launch("terminal", directory="project/"), "episodes.jsonl") as env:
            env.step("bash", {"command": "make test"})

    `terminal` and `swe` work on a copy of `directory` or `state`, in a sandbox unless `sandbox` is false. `web` opens
    `url`, `os` runs `command`, and `android` drives `device`. `timeout` is for one call, in seconds.
    """
    if isinstance(command, str):
        raise InputError(f"a command is a list of words, such as {command.split()!r}")
    if not isinstance(state, dict | None):
        raise InputError(f"a state is a JSON object, not {type(state).__name__}")
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise InputError(f"the timeout must be a positive number of seconds, not {timeout!r}")
    options = Launch(
        directory=None if directory is None else Path(directory),
        state=jsontext.copy(state),
        url=url,
        command=tuple(command),
        device=device,
        sandbox=sandbox,
        seed=seed,
        timeout=timeout,
    )
    return start(domain, options)


def start(domain: str, options: Launch) -> ClosingEnvironment:
    if (launcher := domain_named(domain).launch) is None:
        raise InputError(f"the {domain} domain has no environment of its own to start; connect to an MCP server")
    return launcher(options)

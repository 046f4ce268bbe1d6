"""Starting the real environment of a domain."""

from collections.abc import Sequence
from pathlib import Path

from simlayer.core import jsontext
from simlayer.core.environment import ClosingEnvironment, Environment, Wrapper
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.domains import domain as domain_named
from simlayer.domains.parts import LaunchOptions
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
    """Start a real shell, repository, browser, desktop program or phone, as an `Environment`.

        with simlayer.record(simlayer.launch("terminal", directory="project/"), "episodes.jsonl") as env:
            env.step("bash", {"command": "make test"})

    Args:
        domain: `terminal`, `swe`, `web`, `android`, `os`, or a plug-in's domain.
        directory: For `terminal`, `swe` and `os`: the folder to work on a copy of.
        state: For `terminal` and `swe`: the state to start from, in place of a folder.
        url: For `web`: the first page.
        command: For `os`, the program to run; for `android`, the app to open.
        device: For `android`: the serial number, if `adb` has several devices.
        sandbox: If false, the shell, program or browser runs with your own rights.
        seed: For what the environment leaves to chance.
        timeout: The seconds that one call may take.

    Raises:
        InputError: If an option does not suit the domain, or a program that it needs is missing.
    """
    if isinstance(command, str):
        raise InputError(f"a command is a list of words, such as {command.split()!r}")
    if not isinstance(state, dict | None):
        raise InputError(f"a state is a JSON object, not {type(state).__name__}")
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise InputError(f"the timeout must be a positive number of seconds, not {timeout!r}")
    options = LaunchOptions(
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


def start(domain: str, options: LaunchOptions) -> ClosingEnvironment:
    """`launch`, with its options checked already."""
    started = domain_named(domain).launch(options)
    if isinstance(started, ClosingEnvironment) and Wrapper(started).domain == domain:
        return started
    return _Launched(started, domain)


class _Launched(Wrapper):
    """Gives a plug-in's environment what it need not have itself: its domain's name, and a `with` block."""

    def __init__(self, inner: Environment, domain: str) -> None:
        super().__init__(inner)
        self._domain = domain

    @property
    def domain(self) -> str:
        return self._domain

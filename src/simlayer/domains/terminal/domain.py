import re
from collections.abc import Collection

from simlayer.core.environment import ClosingEnvironment
from simlayer.core.records import Action
from simlayer.domains.parts import Domain, Launch
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.engine import TerminalEngine
from simlayer.domains.terminal.explore_policy import wander
from simlayer.domains.terminal.faults import FAULTS, PROFILES
from simlayer.domains.terminal.prompt import PROMPT


def _launch(options: Launch) -> ClosingEnvironment:
    from simlayer.domains.terminal.real import launch  # it needs POSIX, which a simulation does not

    return launch(options)


def _typed(text: str, tools: Collection[str]) -> Action | None:
    """A line is a command, unless it begins with a tool's name. `bash run.sh` is a command all the same."""
    if "bash" not in tools or (text.split()[0] in tools and not re.match(r"bash +(?:-|\S+\.sh\b)", text)):
        return None
    if not outline(text).complete:
        raise EOFError
    return Action("bash", {"command": text})


DOMAIN = Domain(
    prompt=PROMPT, engine=TerminalEngine, faults=FAULTS, profiles=PROFILES, launch=_launch, wander=wander, typed=_typed
)

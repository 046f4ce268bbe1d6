import re
from collections.abc import Collection

from simlayer.core.environment import ClosingEnvironment
from simlayer.core.records import Action
from simlayer.domains.parts import Domain, Launch
from simlayer.domains.swe.engine import SweEngine
from simlayer.domains.swe.explore_policy import wander
from simlayer.domains.swe.faults import FAULTS, PROFILES
from simlayer.domains.swe.prompt import PROMPT
from simlayer.domains.swe.tools import SHELLS
from simlayer.domains.terminal.commands import outline
from simlayer.formats.swe_agent import parse_action


def _launch(options: Launch) -> ClosingEnvironment:
    from simlayer.domains.swe.real import launch  # it needs POSIX, which a simulation does not

    return launch(options)


def _typed(text: str, tools: Collection[str]) -> Action | None:
    """A line is a command, unless it begins with a tool's name. SWE-agent's commands are written as in its shell."""
    shell, first = next((name for name in ("bash", *SHELLS) if name in tools), None), text.split()[0]
    if first in tools and not re.match(r"bash +(?:-|\S+\.sh\b)", text):
        own = parse_action(text)
        return own if own.tool == first != "bash" and not re.match(r"\S+ +(?:\{|[-\w]+=)", text) else None
    if shell and not outline(text).complete:
        raise EOFError
    return Action(shell, {"command": text}) if shell else None


DOMAIN = Domain(
    prompt=PROMPT,
    engine=SweEngine,
    faults=FAULTS,
    profiles=PROFILES,
    launch=_launch,
    wander=wander,
    typed=_typed,
)

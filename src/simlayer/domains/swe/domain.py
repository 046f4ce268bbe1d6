"""The swe domain: a repository, with the tools of coding agents."""

import re
from collections.abc import Collection
from random import Random

from simlayer.core.environment import Environment
from simlayer.core.records import Action, Episode
from simlayer.domains import register_domain
from simlayer.domains.parts import Domain, LaunchOptions
from simlayer.domains.starter import Starter, StarterOptions
from simlayer.domains.swe.engine import SweEngine
from simlayer.domains.swe.explore_policy import random_action
from simlayer.domains.swe.faults import FAULTS, PROFILES
from simlayer.domains.swe.prompt import PROMPT
from simlayer.domains.swe.tools import SHELLS
from simlayer.domains.terminal.commands import outline
from simlayer.formats.swe_agent import parse_action


@register_domain("swe")
class SweDomain(Domain):
    prompt = PROMPT
    engine = SweEngine
    faults = FAULTS
    profiles = PROFILES

    def starter(self, options: StarterOptions) -> Starter:
        from simlayer.domains.swe.starter import starter

        return starter(options)

    def launch(self, options: LaunchOptions) -> Environment:
        from simlayer.domains.swe.real import launch  # it needs POSIX, which a simulation does not

        return launch(options)

    def next_action(self, random: Random, episode: Episode) -> Action:
        return random_action(random, episode)

    def parse_line(self, text: str, tools: Collection[str]) -> Action | None:
        """A line is a command, unless it begins with a tool's name. SWE-agent's are written as in its shell."""
        shell, first = next((name for name in ("bash", *SHELLS) if name in tools), None), text.split()[0]
        if first in tools and not re.match(r"bash +(?:-|\S+\.sh\b)", text):
            own = parse_action(text)
            return own if own.tool == first != "bash" and not re.match(r"\S+ +(?:\{|[-\w]+=)", text) else None
        if shell and not outline(text).complete:
            raise EOFError
        return Action(shell, {"command": text}) if shell else None

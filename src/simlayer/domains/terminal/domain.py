"""The terminal domain: a shell and its files."""

import re
from collections.abc import Collection
from random import Random

from simlayer.core.environment import Environment
from simlayer.core.records import Action, Episode
from simlayer.domains import register_domain
from simlayer.domains.parts import Domain, LaunchOptions
from simlayer.domains.starter import Starter, StarterOptions
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.engine import TerminalEngine
from simlayer.domains.terminal.explore_policy import random_action
from simlayer.domains.terminal.faults import FAULTS, PROFILES
from simlayer.domains.terminal.prompt import PROMPT


@register_domain("terminal")
class TerminalDomain(Domain):
    prompt = PROMPT
    engine = TerminalEngine
    faults = FAULTS
    profiles = PROFILES

    def starter(self, options: StarterOptions) -> Starter:
        from simlayer.domains.terminal.starter import starter

        return starter(options)

    def launch(self, options: LaunchOptions) -> Environment:
        from simlayer.domains.terminal.real import launch  # it needs POSIX, which a simulation does not

        return launch(options)

    def next_action(self, random: Random, episode: Episode) -> Action:
        return random_action(random, episode)

    def parse_line(self, text: str, tools: Collection[str]) -> Action | None:
        """A line is a command, unless it begins with a tool's name. `bash run.sh` is a command all the same."""
        if "bash" not in tools or (text.split()[0] in tools and not re.match(r"bash +(?:-|\S+\.sh\b)", text)):
            return None
        if not outline(text).complete:
            raise EOFError
        return Action("bash", {"command": text})

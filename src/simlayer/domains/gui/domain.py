"""What the web, android and os domains have in common."""

from collections.abc import Collection
from importlib import import_module

from simlayer.core.environment import Environment
from simlayer.core.records import Action
from simlayer.domains.gui.actions import typed_action
from simlayer.domains.gui.faults import FAULTS, PROFILES
from simlayer.domains.parts import Domain, LaunchOptions
from simlayer.domains.starter import Starter, StarterOptions


class GuiDomain(Domain):
    """A domain of screens. Its package has the modules `real` and `starter`, which are imported when needed."""

    faults = FAULTS
    profiles = PROFILES

    def starter(self, options: StarterOptions) -> Starter:
        from simlayer.domains.gui.starter import starter_for

        options.only(self.name)
        return starter_for(import_module(f"simlayer.domains.{self.name}.starter").APPLICATION)

    def launch(self, options: LaunchOptions) -> Environment:
        started: Environment = import_module(f"simlayer.domains.{self.name}.real").launch(options)
        return started

    def parse_line(self, text: str, tools: Collection[str]) -> Action | None:
        return typed_action(text, tools)

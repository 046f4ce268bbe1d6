"""What the web, android and os domains have in common."""

from collections.abc import Collection
from importlib import import_module

from simlayer.core.records import Action
from simlayer.domains.gui.actions import typed_action
from simlayer.domains.gui.excerpt import show_least, show_state
from simlayer.domains.gui.faults import FAULTS, PROFILES
from simlayer.domains.parts import Domain
from simlayer.domains.starter import Starter, StarterOptions
from simlayer.models.native_form import NativeForm
from simlayer.models.prompt import DomainPrompt


def screen_prompt(task: str, actions: str, native: NativeForm) -> DomainPrompt:
    """What a language model is told, with the state shown as a screen."""
    failure = "the action cannot be carried out"
    return DomainPrompt(
        task=task, actions=actions, state=show_state, least_state=show_least, failure=failure, native=native
    )


class GuiDomain(Domain):
    """A domain of screens. Its package has the module `starter`, which is imported when needed."""

    faults = FAULTS
    profiles = PROFILES

    def starter(self, options: StarterOptions) -> Starter:
        from simlayer.domains.gui.starter import starter_for

        options.only(self.name)
        return starter_for(import_module(f"simlayer.domains.{self.name}.starter").APPLICATION)

    def parse_line(self, text: str, tools: Collection[str]) -> Action | None:
        return typed_action(text, tools)

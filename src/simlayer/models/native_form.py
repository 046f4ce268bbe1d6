"""How a domain's actions and observations are written for Qwen-AgentWorld, and how its answers are read back."""

import json
from typing import ClassVar

from simlayer.core.jsontext import Json
from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict


def indented(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


class NativeForm:
    """Tool calls in JSON, and their replies as they are. A domain that the model knows otherwise has a subclass.

    In each method, `screen` is what was on display before the action.

    Attributes:
        task: What is being simulated, where the domain's usual words speak of things that this model is not asked for.
        screen_is_state: Whether the screen is all that the model is shown of the state.
    """

    task: ClassVar[str | None] = None
    screen_is_state: ClassVar[bool] = False

    def screen(self, state: FrozenDict) -> str:
        """What is on display in this state. Tools display nothing."""
        return ""

    def screen_after(self, observation: str, screen: str) -> str:
        return screen

    def action(self, action: Action, screen: str) -> tuple[str, str]:
        """The language of the action's fenced block, and its text."""
        return "json", indented({"name": action.tool_id, "arguments": action.arguments})

    def observation(self, action: Action, reply: Observation, screen: str) -> str:
        """A tool's reply as the model would have written it."""
        return reply.text

    def reply(self, action: Action, observation: str, screen: str) -> tuple[str, bool | None]:
        """The inverse of `observation`: the reply's text, and its error flag if the observation tells that.

        Raises `MalformedAnswer`.
        """
        return observation, None

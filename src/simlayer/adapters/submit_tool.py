"""The tool that takes an agent's final answer, for harnesses that pass no answer on."""

from typing import Final

from simlayer.core.jsontext import JsonObject, canonical
from simlayer.core.records import Observation, Tool
from simlayer.runtime.rollout import Rollout

SUBMIT_TOOL: Final[Tool] = {
    "description": "Give the user your final answer. This ends the task.",
    "inputSchema": {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]},
}


def submit_name(rollout: Rollout) -> str:
    """A name that none of the world's tools has."""
    name = "submit_answer"
    while name in rollout.functions:
        name += "_"
    return name


def follow_up(rollout: Rollout, answer: str) -> str | None:
    """What the tool replies if the task's user has more to say, so that this answer does not end the episode."""
    if not rollout.follow_up(answer):
        return None
    return f"The user replies: {rollout.user.exchanges[-1].reply}\n\nGo on, and then call {submit_name(rollout)} again."


def submitted(name: str, arguments: JsonObject) -> str | Observation:
    """The answer in a call of the tool, or else the error to reply with."""
    if "answer" not in arguments:
        return Observation(f"Error: {name} needs an `answer`", is_error=True)
    return answer if isinstance(answer := arguments["answer"], str) else canonical(answer)

"""The user of a task, who answers the agent's questions."""

from collections.abc import Sequence
from typing import Final

from simlayer.core.jsontext import Json
from simlayer.core.records import Observation, Tool
from simlayer.faults.fault import listed
from simlayer.models.chat import ChatModel, ChatRequest, Message, UnusableAnswer
from simlayer.tasks.checks import says
from simlayer.tasks.context import Exchange
from simlayer.world.task_spec import UserSpec

ASK_USER: Final[Tool] = {
    "name": "ask_user",
    "description": "Ask the user a question, and get their reply.",
    "inputSchema": {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]},
    "annotations": {"readOnlyHint": True},
}

_ROLE = """You play a person who has asked an AI assistant for something. The assistant now has questions for you.

Who you are and what you know:
{persona}

What you asked for:
{prompt}

Reply as this person would, in a sentence or two. Give only what you are asked for. If the notes above do not hold \
it, say that you do not know. Never do the assistant's work, and never mention these notes."""


def tools_with_user(tools: Sequence[Tool], user: UserSpec | None) -> Sequence[Tool]:
    if user is None or any(tool["name"] == ASK_USER["name"] for tool in tools):
        return tools
    server = tools[0].get("server") if tools else None  # a client reaches only the world's own servers
    return [*tools, ASK_USER | ({"server": server} if server else {})]


class User:
    def __init__(self, spec: UserSpec | None, prompt: str, model: ChatModel | None, seed: int) -> None:
        self._spec = spec or UserSpec(otherwise="Nobody is there to answer.")
        self._is_there = spec is not None
        self._prompt, self._model, self._seed = prompt, model, seed
        self._script = iter(self._spec.script)
        self.exchanges: list[Exchange] = []

    def is_asked_by(self, tool: str) -> bool:
        return self._is_there and tool.rpartition("/")[2] == ASK_USER["name"]

    def answer(self, arguments: Json, calls_so_far: int) -> Observation:
        """The reply to a call of `ask_user`."""
        texts = [value for value in arguments.values() if isinstance(value, str)] if type(arguments) is dict else []
        if not texts:
            return Observation("Error: ask_user needs a `question`", is_error=True)
        return Observation(self.ask("\n".join(texts), calls_so_far))

    def ask(self, question: str, calls_so_far: int) -> str:
        reply = self._reply(question)
        self.exchanges.append(Exchange(question, reply, calls_so_far))
        return reply

    def _reply(self, question: str) -> str:
        for answer in self._spec.answers:
            if any(says(question, phrase) for phrase in listed(answer.asked)):
                return answer.say
        if (line := next(self._script, None)) is not None:
            return line
        if self._spec.persona is None or self._model is None:
            return self._spec.otherwise
        # The model speaks as the person, so the agent's turns are its `user` turns.
        messages = [Message(role="system", content=_ROLE.format(persona=self._spec.persona, prompt=self._prompt))]
        for earlier in self.exchanges:
            messages += [
                Message(role="user", content=earlier.question),
                Message(role="assistant", content=earlier.reply),
            ]
        messages.append(Message(role="user", content=question))
        if not (said := self._model.complete(ChatRequest(messages, self._seed)).text.strip()):
            raise UnusableAnswer(f"{self._model.name}, playing the user, said nothing")
        return said

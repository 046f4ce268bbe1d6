"""The user of a task, who answers the agent's questions."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Final

from simlayer.core.english import singular
from simlayer.core.jsontext import Json
from simlayer.core.records import Observation, Tool
from simlayer.faults.fault import listed
from simlayer.models.chat import ChatModel, ChatRequest, Message, UnusableAnswer
from simlayer.tasks.checks import says
from simlayer.tasks.context import Exchange
from simlayer.world.task_spec import UserFact, UserSpec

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
_KNOWS = """In an earlier conversation about this you said the following, in this order. Want the same things now. If \
the assistant is about to finish and one of them has not come up, bring it up."""

# They tell no question from another.
_FILLERS = frozenset(
    """a about an and any anything are as at be can could do doe else for from have help how i if in is it know let
    like me more my need of on or please provide s so tell thank that the there this to u want we what which will
    with would you your""".split()  # noqa: SIM905
)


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
        self._told = 0  # how many of the facts that it knows
        self._repeated: set[int] = set()
        self.exchanges: list[Exchange] = []

    @property
    def is_played_by_model(self) -> bool:
        return self._model is not None and bool(self._spec.persona is not None or self._spec.knows)

    def would_reply(self, message: str) -> bool:
        """Whether it has more to reveal, or is asked something and has not just said that it has nothing to add."""
        if self.is_played_by_model:
            return len(self.exchanges) <= len(self._spec.knows) * (1 + ("?" in message))
        is_spent = bool(self.exchanges) and self.exchanges[-1].reply == self._spec.otherwise
        return self._told < len(self._spec.knows) or ("?" in message and not is_spent)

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
        if self._model is None or not self.is_played_by_model:
            return self._reveal(question) or self._spec.otherwise
        # The model speaks as the person, so the agent's turns are its `user` turns.
        messages = [Message(role="system", content=_ROLE.format(persona=_persona(self._spec), prompt=self._prompt))]
        for earlier in self.exchanges:
            messages += [
                Message(role="user", content=earlier.question),
                Message(role="assistant", content=earlier.reply),
            ]
        messages.append(Message(role="user", content=question))
        if not (said := self._model.complete(ChatRequest(messages, self._seed)).text.strip()):
            raise UnusableAnswer(f"{self._model.name}, playing the user, said nothing")
        return said

    def _reveal(self, question: str) -> str:
        """The fact that fits the question best, or else the next one. Each is repeated once at most.

        Earlier facts that did not come up go with it, since a later one may build on them or take them back.
        """
        facts = self._spec.knows
        scores = _scores(question, facts)
        open_to_ask = [at for at in range(len(facts)) if scores[at] and at not in self._repeated]
        best = max(open_to_ask, key=scores.__getitem__, default=self._told)
        if best < self._told:
            self._repeated.add(best)
            return facts[best].say
        told, self._told = self._told, min(best + 1, len(facts))
        return "\n".join(fact.say for fact in facts[told : self._told])


def _scores(question: str, facts: Sequence[UserFact]) -> list[float]:
    """How well each fact fits. A word counts more if few facts have it, and less if it only prompted the fact."""
    asked = _content_words(question)
    shared = [(asked & _content_words(fact.say), asked & _content_words(fact.asked)) for fact in facts]
    spread = Counter(word for said, prompted in shared for word in said | prompted)
    return [sum(((word in said) + 1) / spread[word] for word in said | prompted) for said, prompted in shared]


def _content_words(text: str) -> set[str]:
    return {singular(word) for word in re.findall(r"[^\W_]+", text.lower())} - _FILLERS


def _persona(spec: UserSpec) -> str:
    facts = [
        f"- {fact.say}" + (f"\n  (after the assistant said: {fact.asked})" * bool(fact.asked)) for fact in spec.knows
    ]
    return "\n".join([*filter(None, [spec.persona]), *([_KNOWS, *facts] if facts else [])])

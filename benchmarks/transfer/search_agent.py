"""A policy's greedy episodes on questions. simlayer's local back end batches them and reuses their common prefixes."""

import asyncio

from msgspec import Struct

from simlayer.core.errors import SimlayerError
from simlayer.formats.functions import as_function
from simlayer.models.chat import ChatRequest
from simlayer.models.local_tools import JsonCalls

_AT_ONCE = 16
_CALLS = JsonCalls("<tool_call>", "name", "arguments")


class Harness(Struct, kw_only=True):
    """How a policy is asked.

    Attributes:
        prompt: The user's message, with `{}` for the question.
        opened: The search and the opening of the right page are done for it.
    """

    system: str = ""
    prompt: str = "{}"
    tools: bool = True
    opened: bool = False
    turns: int = 6
    tokens: int = 200


def play(model, harness, world, questions):
    """For each question: the answer, the number of searches, the pages opened, and all that was said."""

    async def play_all():
        slots = asyncio.Semaphore(_AT_ONCE)

        async def play_one(question):
            async with slots:
                return await _Episode(harness, world.start(), question).play(model)

        return await asyncio.gather(*map(play_one, questions))

    return asyncio.run(play_all())


class _Episode:
    def __init__(self, harness, sim, question):
        self._harness, self._sim = harness, sim
        self._searches, self._opened = 0, []
        self._messages = [{"role": "system", "content": harness.system}] if harness.system else []
        self._messages.append({"role": "user", "content": harness.prompt.format(question.prompt)})
        if harness.opened:
            self._take_turn("", [{"name": "web_search", "arguments": {"query": question.name}}])
            self._take_turn("", [{"name": "web_extractor", "arguments": {"url": question.page.url}}])

    async def play(self, model):
        """What the policy said last is its answer, even if a limit cut it short."""
        harness = self._harness
        tools = tuple(as_function(tool["name"], tool) for tool in self._sim.tools if harness.tools)
        for _ in range(harness.turns):
            written = await model.acomplete(ChatRequest(list(self._messages), 0, harness.tokens, 0.0, tools=tools))
            said, calls = _CALLS.read(written.text) if tools else (written.text, [])
            self._take_turn(said, calls)
            if not calls:
                break
        return {
            "answer": said,
            "searches": self._searches,
            "opened": self._opened,
            "at_limit": bool(calls) or written.truncated,
            "messages": self._messages,
        }

    def _take_turn(self, said, calls):
        made = {"tool_calls": [{"type": "function", "function": call} for call in calls]} if calls else {}
        self._messages.append({"role": "assistant", "content": said} | made)
        self._messages += [{"role": "tool", "content": self._reply(call)} for call in calls]

    def _reply(self, call):
        try:
            reply = self._sim.step(call["name"], call["arguments"])
        except SimlayerError as error:
            return str(error)
        self._searches += call["name"] == "web_search" and not reply.is_error
        if url := (reply.structured or {}).get("url"):
            self._opened.append(url)
        return reply.text

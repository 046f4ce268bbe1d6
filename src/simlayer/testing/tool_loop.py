"""The built-in agent: a plain loop of tool calls on a local model or an OpenAI-compatible server.

A server's answers are not cached, so that repeated trials differ. A local model samples by the run's seed.
The loop writes the requests and the server reads the model's calls, so what goes wrong in either is not the model's
failure. Such a run ends as an outage, with what to change.
"""

import asyncio
import math
from contextlib import aclosing, suppress
from typing import NamedTuple

from simlayer.core import jsontext
from simlayer.core.errors import InputError, ModelError
from simlayer.core.jsontext import Json, JsonObject, encodable
from simlayer.core.records import Tool
from simlayer.core.state import get_in
from simlayer.formats.functions import SYSTEM, as_function, parse_arguments
from simlayer.models.answer import split_reasoning
from simlayer.models.chat import PromptTooLong
from simlayer.models.connection import Connection, Refused
from simlayer.models.dialect import REASONING_FIELDS
from simlayer.models.local_tools import LocalConnection, LocalToolModel
from simlayer.models.server import FILTER_ADVICE, FILTERED, read_completion, require_finished
from simlayer.models.settings import ModelSettings, with_environment
from simlayer.runtime.rollout import Ending, EpisodeOver, Rollout
from simlayer.testing.agent import AgentAttempt
from simlayer.testing.unparsed_calls import has_unparsed_call

_PARSER_ADVICE = "start the server with the tool-call parser for this model (--tool-call-parser in vLLM and SGLang)"


class _Reply(NamedTuple):
    text: str
    calls: list[Json]


class ToolLoop:
    """An `AgentUnderTest` that is a chat model, called until it answers without a tool call."""

    def __init__(self, model: str, base_url: str | None, system: str | None = None) -> None:
        self._settings = with_environment(ModelSettings())
        self.name, self._url, self._system = model, base_url, SYSTEM if system is None else system
        self._local = LocalToolModel(model) if base_url is None else None
        self._connect(self._settings.timeout)  # refuses a bad URL or key before any run
        self._closed = self._has_answered = False

    def run(self, rollout: Rollout) -> AgentAttempt:
        attempt = AgentAttempt()
        try:
            with suppress(EpisodeOver):
                asyncio.run(self._converse(rollout, attempt))
        except ModelError as error:
            attempt.ending = Ending("outage", str(error))
        return attempt

    def close(self) -> None:
        self._closed = True

    def _connect(self, timeout: float, seed: int = 0) -> Connection | LocalConnection:
        if self._local is not None:
            return LocalConnection(self._local, seed)
        return Connection(self.name, str(self._url), timeout=timeout, retries=self._settings.retries)

    async def _converse(self, rollout: Rollout, attempt: AgentAttempt) -> None:
        tools = rollout.functions
        system = "\n\n".join(filter(None, [self._system, rollout.sim.config.initial_observation]))
        messages: list[JsonObject] = [
            {"role": "system", "content": system},
            {"role": "user", "content": rollout.task.prompt},
        ]
        timeout = 2 * rollout.config.timeout  # the run's own limit comes first
        async with aclosing(self._connect(timeout, rollout.sim.config.seed)) as connection:
            rollout.restart_timer()
            while not (self._closed or rollout.stopped):
                if (body := await self._ask(connection, messages, tools, rollout)) is None:
                    return
                if type(tokens := get_in(body, ["usage", "total_tokens"])) is int:
                    attempt.tokens += tokens
                try:
                    text, calls = self._read(body, tools, server_parses=any("tool_calls" in m for m in messages))
                except ModelError:
                    attempt.output = encodable(read_completion(body).text)
                    raise
                rollout.sim.idled(math.inf)  # a model cannot sleep, so the loop waits out a rate limit for it
                message = body["choices"][0]["message"]
                turn = {"role": "assistant", "content": text}
                turn |= {name: message[name] for name in REASONING_FIELDS if message.get(name) is not None}
                if calls:
                    messages.append(turn | {"tool_calls": list(map(_for_history, calls))})
                    messages += [_call_tool(call, rollout) for call in calls]
                elif said := rollout.reply_to(text):
                    messages += [turn, {"role": "user", "content": said}]
                else:
                    attempt.answer = text
                    return

    async def _ask(
        self,
        connection: Connection | LocalConnection,
        messages: list[JsonObject],
        tools: dict[str, Tool],
        rollout: Rollout,
    ) -> JsonObject | None:
        """The server's next completion, or `None` if the agent's many turns have used up the time."""
        optional = {
            "tools": [as_function(name, tool) for name, tool in tools.items()],
            "max_tokens": self._settings.max_tokens,
        }
        seconds = rollout.seconds_left
        try:
            async with asyncio.timeout(seconds + 0.01):
                body = await connection.chat({"messages": messages} | {k: v for k, v in optional.items() if v})
        except TimeoutError:
            if connection.waiting_out:
                raise connection.waiting_out from None
            if seconds > rollout.config.timeout / 2:
                raise self._server_error(f"did not answer in {seconds:.0f} s; raise --timeout") from None
            return None
        except PromptTooLong as error:
            raise ModelError(f"{error}; serve it with a longer context, or lower SIMLAYER_MODEL_MAX_TOKENS") from None
        except Refused as error:
            if FILTERED.search(error.body):
                raise ModelError(f"{error}; {FILTER_ADVICE}") from None
            if error.status in (400, 404, 422) and not self._has_answered:
                raise InputError(f"the agent's first request is refused: {error}") from None
            if error.status in (400, 422):
                raise ModelError(f"{error}; check that the server's chat template takes tools' results") from None
            raise
        self._has_answered = True
        return body

    def _read(self, body: JsonObject, tools: dict[str, Tool], *, server_parses: bool) -> _Reply:
        """Raises `ModelError` unless the server has passed on all that the model meant to say."""
        completion, choice = read_completion(body), body["choices"][0]
        message, finish = choice["message"], str(choice.get("finish_reason"))
        if completion.truncated:
            raise self._server_error(
                "cut a reply off at its token limit; raise SIMLAYER_MODEL_MAX_TOKENS or the context"
            )
        require_finished(body, self.name)
        text, thought = split_reasoning(completion.text or str(message.get("refusal") or ""))
        text, calls = encodable(text.strip()), message.get("tool_calls")
        if calls and isinstance(calls, list):
            return _Reply(text, calls)
        if self._local is not None:  # it was read by its own template, so a call in another syntax is its own mistake
            return _Reply(text, [])
        if finish in ("tool_calls", "function_call") or calls or message.get("function_call"):
            raise self._server_error(f"announced a tool call, and listed none in `tool_calls`; {_PARSER_ADVICE}")
        if has_unparsed_call(text or completion.reasoning or thought, tools, server_parses=server_parses):
            raise self._server_error(f"left a tool call as text; {_PARSER_ADVICE}")
        return _Reply(text, [])

    def _server_error(self, what: str) -> ModelError:
        return ModelError(f"{'the model' if self._local else 'the server of'} {self.name} {what}")


def _arguments(call: Json) -> Json:
    return parse_arguments(get_in(call, ["function", "arguments"], None))


def _for_history(call: Json) -> Json:
    """The call as the history has it. Servers parse its arguments again, and refuse a request where they cannot."""
    if not isinstance(function := get_in(call, ["function"]), dict):
        return call
    arguments = _arguments(call)
    text = jsontext.dumps(arguments if isinstance(arguments, dict) else {}).decode()
    return call | {"function": function | {"arguments": text}}


def _call_tool(call: Json, rollout: Rollout) -> JsonObject:
    """Make the call, and return the message with its result."""
    reply = rollout.call(str(get_in(call, ["function", "name"], "")), _arguments(call))
    return {"role": "tool", "tool_call_id": get_in(call, ["id"], ""), "content": reply.text}

"""The built-in agent: a plain loop of tool calls on an OpenAI-compatible model.

It does not use `models.open_model`, whose cache would give a repeated trial the same answer, and which has no tools.
"""

import asyncio
import re
from contextlib import suppress
from typing import Any

import openai

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject, encodable
from simlayer.core.records import Tool
from simlayer.core.state import get_in
from simlayer.evaluate.agents.session import Attempt, Over, Session
from simlayer.formats.functions import SYSTEM, as_function, by_function_name
from simlayer.models.answer import split_reasoning
from simlayer.models.server import Server
from simlayer.models.settings import ModelSettings, api_key, with_environment

_TOO_LONG = re.compile(r"context[ _](length|size|window)|maximum model length|too long|too many tokens", re.I)


class ToolLoop:
    def __init__(self, model: str, base_url: str, system: str | None = None) -> None:
        self._settings = with_environment(ModelSettings())
        self._url = Server(model, base_url, self._settings).identity.removesuffix(f" {model}")  # checked for secrets
        self.name, self._system, self._key = model, SYSTEM if system is None else system, api_key()
        self._closed = False

    def run(self, session: Session) -> Attempt:
        attempt = Attempt()
        with suppress(Over):
            asyncio.run(self._converse(session, attempt))
        return attempt

    def close(self) -> None:
        self._closed = True

    async def _converse(self, session: Session, attempt: Attempt) -> None:
        tools = by_function_name(session.tools)
        system = "\n\n".join(filter(None, [self._system, session.sim._setting.initial_observation]))
        messages: list[Any] = [{"role": "system", "content": system}, {"role": "user", "content": session.task.prompt}]
        key, retries = self._key or "none", self._settings.retries
        async with openai.AsyncOpenAI(base_url=self._url, api_key=key, max_retries=retries) as client:
            session.begin()
            while not (self._closed or session.cut):
                if not (message := await self._ask(client, messages, tools, session, attempt)):
                    return
                content, calls = message.get("content"), message.get("tool_calls")
                text = split_reasoning(content)[0].strip() if isinstance(content, str) else ""
                if calls and isinstance(calls, list):
                    messages.append({"role": "assistant", "content": text, "tool_calls": calls})
                    messages += [_result(call, tools, session) for call in calls]
                elif session.task.spec.user and text.endswith("?") and (said := _user_adds(text, session)):
                    messages += [{"role": "assistant", "content": text}, {"role": "user", "content": said}]
                else:
                    attempt.answer = text
                    return

    async def _ask(
        self,
        client: openai.AsyncOpenAI,
        messages: list[Any],
        tools: dict[str, Tool],
        session: Session,
        attempt: Attempt,
    ) -> JsonObject | None:
        """The model's next message, or `None` with the reason in `attempt` or the session."""
        functions: list[Any] = [as_function(name, tool) for name, tool in tools.items()]
        limit = {"max_tokens": self._settings.max_tokens} if self._settings.max_tokens else {}
        seconds = session.seconds_left
        try:
            async with asyncio.timeout(seconds + 0.01):  # the client's own timeout would start again with each retry
                response = await client.chat.completions.with_raw_response.create(
                    model=self.name, messages=messages, tools=functions, extra_body=limit
                )
        except TimeoutError:
            if seconds > session.timeout / 2:  # else it was the many turns that used up the time
                attempt.end, attempt.reason = "outage", f"the server of {self.name} did not answer in {seconds:.0f} s"
            return None
        except openai.OpenAIError as error:
            said = " ".join(str(error).split())
            said = (said.replace(self._key, "[key]") if self._key else said)[:300]
            status, too_long = getattr(error, "status_code", None), _TOO_LONG.search(said)
            if status in (400, 404, 422) and len(messages) == 2 and not too_long:
                raise InputError(f"the server of {self.name} refuses the agent's first request: {said}") from None
            attempt.end, attempt.reason = "crashed" if status in (400, 413, 422) else "outage", said
            return None
        body = jsontext.parsed(response.text)
        if type(tokens := get_in(body, ["usage", "total_tokens"])) is int:
            attempt.tokens += tokens
        if isinstance(message := get_in(body, ["choices", 0, "message"]), dict) and message:
            return message
        attempt.end, attempt.reason = "outage", f"the server of {self.name} sent no chat completion"
        return None


def _result(call: Json, tools: dict[str, Tool], session: Session) -> JsonObject:
    name, arguments = str(get_in(call, ["function", "name"], "")), get_in(call, ["function", "arguments"], None)
    if isinstance(arguments, str) and isinstance(parsed := jsontext.parsed(arguments.strip() or "{}"), dict):
        arguments = parsed
    tool = tools.get(name, {"name": name})
    reply = session.step(tool["name"], arguments, server=tool.get("server"))
    return {
        "role": "tool",
        "tool_call_id": get_in(call, ["id"], ""),
        "content": encodable(reply.text),
    }


def _user_adds(question: str, session: Session) -> str | None:
    """A model often asks in its reply, not by the tool. A user with nothing more to say ends the run."""
    said = session.ask(question)
    return None if session.task.spec.user and said == session.task.spec.user.otherwise else said

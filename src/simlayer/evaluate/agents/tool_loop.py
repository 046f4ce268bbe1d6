"""The built-in agent: a plain loop of tool calls on an OpenAI-compatible model.

It does not use `models.open_model`, whose cache would give a repeated trial the same answer, and which has no tools.
"""

import re
from contextlib import suppress
from typing import Any

import openai

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Tool
from simlayer.core.state import get_in
from simlayer.evaluate.agents.session import Attempt, Over, Session
from simlayer.models.answer import split_reasoning
from simlayer.models.server import Server
from simlayer.models.settings import ModelSettings, api_key, with_environment

SYSTEM = "Do what the user asks, using the tools. When you have finished, reply with the result and call no tool."

_TOO_LONG = re.compile(r"context[ _](length|size|window)|maximum model length|too long|too many tokens", re.I)


class ToolLoop:
    def __init__(self, model: str, base_url: str, system: str | None = None) -> None:
        settings = with_environment(ModelSettings())
        url = Server(model, base_url, settings).identity.removesuffix(f" {model}")  # checked, and without a secret
        self.name, self._system, self._key = model, SYSTEM if system is None else system, api_key()
        self._client = openai.OpenAI(base_url=url, api_key=self._key or "none", max_retries=settings.retries)
        self._closed = False

    def run(self, session: Session) -> Attempt:
        tools = _by_function_name(session.tools)
        system = "\n\n".join(filter(None, [self._system, session.sim._setting.initial_observation]))
        messages: list[Any] = [{"role": "system", "content": system}, {"role": "user", "content": session.task.prompt}]
        attempt = Attempt()
        with suppress(Over):
            while (
                not self._closed and session.cut is None and (message := self._ask(messages, tools, session, attempt))
            ):
                content, calls = message.get("content"), message.get("tool_calls")
                text = split_reasoning(content)[0].strip() if isinstance(content, str) else ""
                if calls and isinstance(calls, list):
                    messages.append({"role": "assistant", "content": text, "tool_calls": calls})
                    messages += [_result(call, tools, session) for call in calls]
                elif session.task.spec.user and text.endswith("?") and (said := _user_adds(text, session)):
                    messages += [{"role": "assistant", "content": text}, {"role": "user", "content": said}]
                else:
                    attempt.answer = text
                    break
        return attempt

    def close(self) -> None:
        self._closed = True
        self._client.close()

    def _ask(
        self, messages: list[Any], tools: dict[str, Tool], session: Session, attempt: Attempt
    ) -> JsonObject | None:
        """The model's next message, or `None` with the reason in `attempt`."""
        functions: list[Any] = [_function(name, tool) for name, tool in tools.items()]
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self.name, messages=messages, tools=functions, timeout=max(session.seconds_left, 0.01)
            )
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


def _by_function_name(tools: Any) -> dict[str, Tool]:
    """Providers allow 64 letters, digits, `_` and `-`."""
    names, named = [tool["name"] for tool in tools], dict[str, Tool]()
    for tool in tools:
        shared = names.count(tool["name"]) > 1 and tool.get("server")
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{shared}__{tool['name']}" if shared else tool["name"])[:64]
        named[name if name not in named else f"{name[:58]}_{len(named)}"] = tool
    return named


def _function(name: str, tool: Tool) -> JsonObject:
    parameters = {"type": "object", "properties": {}, **(tool.get("inputSchema") or {})}
    fields = {"name": name, "description": tool.get("description") or "", "parameters": parameters}
    return {"type": "function", "function": fields}


def _result(call: Json, tools: dict[str, Tool], session: Session) -> JsonObject:
    name, arguments = str(get_in(call, ["function", "name"], "")), get_in(call, ["function", "arguments"], None)
    if isinstance(arguments, str) and isinstance(parsed := jsontext.parsed(arguments.strip() or "{}"), dict):
        arguments = parsed
    tool = tools.get(name, {"name": name})
    reply = session.step(tool["name"], arguments, server=tool.get("server"))
    return {
        "role": "tool",
        "tool_call_id": get_in(call, ["id"], ""),
        "content": reply.text.encode(errors="replace").decode(),
    }


def _user_adds(question: str, session: Session) -> str | None:
    """A model often asks in its reply, not by the tool. A user with nothing more to say ends the run."""
    said = session.ask(question)
    return None if session.task.spec.user and said == session.task.spec.user.otherwise else said

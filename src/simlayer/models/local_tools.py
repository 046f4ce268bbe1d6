"""Tool calls by a local model, in the form of OpenAI's chat API. The model's own templates give their syntax."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from simlayer.core import jsontext
from simlayer.core.errors import InputError, ModelError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.models import open_model
from simlayer.models.chat import ChatRequest, Message
from simlayer.models.chat_text import chat_text
from simlayer.models.local import first_line

_SAMPLE = {"name": "sample_tool", "arguments": {"sample_argument": "sample value"}}
_SAMPLE_TOOL = {"name": "sample_tool", "description": "", "parameters": {"type": "object", "properties": {}}}


class JsonCalls(NamedTuple):
    """The syntax of a model that writes each call as a JSON object with the tool's name and arguments."""

    opening: str  # what comes before a call; empty if the call is the whole reply
    name_key: str
    arguments_key: str

    @classmethod
    def of(cls, tokenizer: Any) -> "JsonCalls | None":
        """Have the chat template write a call, and see how it does. `None` if it writes none, or not as JSON."""
        asked: list[Message] = [{"role": "user", "content": "Hello"}]
        call = {"id": "call00001", "type": "function", "function": _SAMPLE}
        tools = [{"type": "function", "function": _SAMPLE_TOOL}]
        answered: list[Message] = [*asked, {"role": "assistant", "content": "", "tool_calls": [call]}]
        prompt = chat_text(tokenizer, asked, tools=tools)
        turn = chat_text(tokenizer, answered, ask=False, tools=tools).removeprefix(prompt)
        for brace in re.finditer(r"\{", turn):
            if isinstance(written := _json_at(turn, brace.start()), dict):
                keys = [key for part in _SAMPLE.values() for key, value in written.items() if value == part]
                if len(keys) == 2:
                    return cls(turn[: brace.start()].rstrip("[ \n").rpartition("\n")[2].strip(), *keys)
        return None

    def read(self, text: str) -> tuple[str, list[JsonObject]]:
        """What the model said, and its calls. One that is not JSON keeps its text as arguments, to be refused."""
        if self.opening:
            said, *parts = text.split(self.opening)
        else:
            said, parts = ("", [text]) if re.match(rf'\s*\[?\s*\{{\s*"{self.name_key}"', text) else (text, [])
        calls = []
        for part in map(str.strip, parts):
            written = _json_at(part, 0)
            for call in written if isinstance(written, list) else [written]:
                if isinstance(call, dict) and self.name_key in call:
                    calls.append({"name": call[self.name_key], "arguments": call.get(self.arguments_key, {})})
                else:
                    named = re.search(rf'"{self.name_key}"\s*:\s*"([^"]*)"', part)
                    calls.append({"name": named[1] if named else "", "arguments": part})
        return said, calls


def _json_at(text: str, start: int) -> Json:
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(text, start)[0]
    return None


class LocalToolModel:
    """A transformers model that can call tools. Raises `InputError` if its tokenizer does not say how."""

    def __init__(self, name: str) -> None:
        self._model = open_model(name)
        from transformers import AutoTokenizer

        try:
            place = str(Path(name).expanduser()) if name.startswith("~/") else name
            self._tokenizer = AutoTokenizer.from_pretrained(place, trust_remote_code=False)
            has_reader = getattr(self._tokenizer, "response_template", None) is not None
            self._syntax = None if has_reader else JsonCalls.of(self._tokenizer)
        except Exception as error:  # transformers, the hub and Jinja share no base class
            raise InputError(
                f"cannot load the model {name}: {first_line(error)}; if a server runs it, give --agent-base-url"
            ) from error
        if not has_reader and self._syntax is None:
            raise InputError(
                f"the chat template of {name} writes no tool calls as JSON, and its tokenizer has no "
                "`response_template`; choose another model, or serve this one and give --agent-base-url"
            )

    async def chat(self, body: JsonObject, seed: int) -> JsonObject:
        """Answer a request of OpenAI's chat API. The same seed and conversation give the same answer."""
        messages, tools = list(map(_for_template, body["messages"])), tuple(body.get("tools", ()))
        turn_seed = int(jsontext.digest([seed, len(messages)])[:12], 16)
        answer = await self._model.acomplete(ChatRequest(messages, turn_seed, body.get("max_tokens"), tools=tools))
        said, functions = (answer.text, []) if answer.truncated else self._read(answer.text, tools)
        calls = [
            {"id": f"call{len(messages):03}{number:02}", "type": "function", "function": function}
            for number, function in enumerate(functions)
        ]
        finish = "length" if answer.truncated else "tool_calls" if calls else "stop"
        return {
            "choices": [{"message": {"content": said, "tool_calls": calls}, "finish_reason": finish}],
            "usage": {"total_tokens": answer.prompt_tokens + answer.completion_tokens},
        }

    def _read(self, text: str, tools: tuple[JsonObject, ...]) -> tuple[str, list[JsonObject]]:
        if self._syntax is not None:
            return self._syntax.read(text)
        try:
            message = self._tokenizer.parse_response(text, prefix="", tools=list(tools))
        except ValueError as error:
            raise ModelError(
                f"the tokenizer of {self._model.name} cannot read its reply: {first_line(error)}"
            ) from None
        return message.get("content") or "", [call["function"] for call in message.get("tool_calls") or ()]


def _for_template(message: JsonObject) -> Any:
    """Chat templates take a call's arguments as an object, where the API has them as text."""
    calls = [
        call | {"function": call["function"] | {"arguments": jsontext.loads(call["function"]["arguments"])}}
        for call in message.get("tool_calls", ())
    ]
    return message | {"tool_calls": calls} if calls else message


class LocalConnection(NamedTuple):
    """One conversation with a local model, with the members of a `Connection` to a server."""

    model: LocalToolModel
    seed: int
    waiting_out: None = None

    async def chat(self, body: JsonObject) -> JsonObject:
        return await self.model.chat(body, self.seed)

    async def aclose(self) -> None:
        """The model stays loaded for the next conversation."""

"""Any OpenAI-compatible server: vLLM, SGLang, llama.cpp, `transformers serve`, or a hosted one."""

import re
import time
from typing import Final

from simlayer.core import jsontext
from simlayer.core.errors import ModelError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import get_in
from simlayer.models.cache import Cache
from simlayer.models.chat import ChatRequest, Completion, UnusableAnswer
from simlayer.models.connection import Connection, Refused
from simlayer.models.fitting import estimate
from simlayer.models.folder import folder_version

FILTERED: Final = re.compile(r"content[ _]?(filter|policy|management)|usage polic|moderation|safety|guardrail", re.I)
FILTER_ADVICE: Final = "reword the task, or use a deployment without that filter"

# Values of `finish_reason`
_WITHHELD = re.compile(f"{FILTERED.pattern}|refusal|prohibited|blocklist|sensitive", re.I)
_BROKEN_OFF = re.compile(r"error|abort|cancel|malformed|insufficient|recitation", re.I)
_CUT_OFF = ("length", "model_length", "max_tokens", "model_context_window_exceeded")

# For a server that does not state its context. A hosted API refuses a prompt that is too long, which corrects the
# assumption; a small server may cut it short in silence.
_HOSTED_CONTEXT, _SELF_HOSTED_CONTEXT = 128_000, 8192
_JUST_NOW = 300  # seconds; many servers give the present time as the time at which a model was created
_CONTEXT_FIELDS = (
    ["max_model_len"],
    ["context_length"],
    ["context_window"],
    ["max_context_length"],
    ["max_input_tokens"],
    ["meta", "n_ctx"],
    ["meta", "n_ctx_train"],
)


class ServerBackend:
    """A `Backend`. `memory` keeps which weights it last served, so that their answers are found while it is off."""

    def __init__(self, connection: Connection, memory: Cache | None = None) -> None:
        self.connection, self._memory = connection, memory
        self.identity = self._address = f"{connection.url} {connection.name}"
        if connection.user_fields:
            self.identity = self._address = f"{self._address} {jsontext.digest(connection.user_fields)}"
        # Open weights go by a hub name, a path or an Ollama tag.
        self_hosted = connection.url.startswith("http:") and re.search("[/:]", connection.name)
        self.assumed_context = _SELF_HOSTED_CONTEXT if self_hosted else _HOSTED_CONTEXT
        self.weights = ""  # after `prepare`, a digest of what is known of them, if anything is
        self._parses_reasoning = False

    def count(self, text: str) -> int:
        return estimate(text)

    async def prepare(self) -> int | None:
        name, models = self.connection.name, await self.connection.models()
        listed = models if isinstance(models, list) else []
        entry = next((model for model in listed if len(listed) == 1 or get_in(model, ["id"]) == name), None)
        self.weights, key = _weights(name, entry), jsontext.digest(["weights", self._address])
        if self._memory and models is None:
            self.weights = (self._memory.get(key) or b"").decode() or self.weights
        elif self._memory:
            self._memory.add(key, self.weights.encode(), replace=True)
        self.identity = f"{self._address} {self.weights}".strip()
        return next((length for path in _CONTEXT_FIELDS if (length := _number(entry, *path))), None)

    async def generate(self, request: ChatRequest) -> Completion:
        try:
            body = await self.connection.chat(self._fields(request))
        except Refused as error:
            if error.status == 400 and FILTERED.search(error.body):
                raise UnusableAnswer(f"{error}; {FILTER_ADVICE}") from None
            raise
        require_finished(body, self.connection.name)
        completion = read_completion(body)
        self._parses_reasoning |= bool(completion.reasoning)
        return completion

    def _fields(self, request: ChatRequest) -> JsonObject:
        fields: JsonObject = {
            "messages": request.messages,
            "seed": request.seed % (2**31 - 1),  # some servers take -1 for "random", or only 32 bits
            "temperature": request.temperature,
            "max_tokens": request.max_tokens,
            "chat_template_kwargs": {"enable_thinking": request.thinking},
        }
        # A server with no reasoning parser applies the schema from the first token, so that the model cannot think.
        if request.schema is not None and (self._parses_reasoning or not request.thinking):
            # Not `strict`: OpenAI then refuses a schema that leaves a value open, as a patch must.
            described = {"name": "answer", "schema": request.schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": described}
        return fields


def _weights(name: str, entry: Json) -> str:
    """From the model's entry in the server's list, and from its folder if that is on this machine."""
    root, created = get_in(entry, ["root"], None), _number(entry, "created")
    signs = [
        root if root != name or "/" in name else None,  # vLLM: the path or hub name that was loaded
        get_in(entry, ["meta"], None),  # llama.cpp: the file's size and shape
        created if created < time.time() - _JUST_NOW else 0,  # Ollama: when it was last pulled or built
        folder_version(root if root and isinstance(root, str) else name),
    ]
    return jsontext.digest(signs) if any(signs) else ""


def require_finished(body: JsonObject, model: str) -> None:
    """Raises `UnusableAnswer` if a filter withheld the reply, and `ModelError` if the server broke it off."""
    finish = str(body["choices"][0].get("finish_reason"))[:80]
    if _WITHHELD.search(finish):
        raise UnusableAnswer(f"the server of {model} withheld a reply ({finish}); {FILTER_ADVICE}")
    if _BROKEN_OFF.search(finish) or not body["choices"][0]["message"]:
        raise ModelError(f"the server of {model} broke a reply off (finish_reason: {finish}); see the server's log")


def read_completion(body: JsonObject) -> Completion:
    """`body` is from `Connection.chat`."""
    choice = body["choices"][0]
    message = choice["message"]
    return Completion(
        text=_text(message.get("content")),
        reasoning=_text(message.get("reasoning_content") or message.get("reasoning")),
        truncated=str(choice.get("finish_reason")).lower() in _CUT_OFF,
        prompt_tokens=_number(body, "usage", "prompt_tokens"),
        completion_tokens=_number(body, "usage", "completion_tokens"),
        reused_tokens=_number(body, "usage", "prompt_tokens_details", "cached_tokens"),
    )


def _text(content: Json) -> str:
    if isinstance(content, list):
        return "".join(_text(get_in(part, ["text"])) for part in content)
    return content if isinstance(content, str) else ""


def _number(data: Json, *path: str) -> int:
    value = get_in(data, path)
    return value if type(value) is int and value > 0 else 0

"""Any OpenAI-compatible server: vLLM, SGLang, llama.cpp, `transformers serve`, or a hosted one."""

import time

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import get_in
from simlayer.models.cache import Cache
from simlayer.models.chat import ChatRequest, Completion
from simlayer.models.connection import Connection
from simlayer.models.fitting import estimate
from simlayer.models.folder import folder_version

_JUST_NOW = 300  # seconds; many servers give the present time as the time at which a model was created
_CONTEXT_FIELDS = (
    ["max_model_len"],
    ["context_length"],
    ["context_window"],
    ["meta", "n_ctx"],
    ["meta", "n_ctx_train"],
)


class ServerBackend:
    """A `Backend`. `memory` keeps which weights it last served, so that their answers are found while it is off."""

    def __init__(self, connection: Connection, memory: Cache | None = None) -> None:
        self.connection, self._memory = connection, memory
        self.identity = self._address = f"{connection.url} {connection.name}"
        self.weights = ""  # after `prepare`, a digest of what is known of them, if anything is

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
        return read_completion(await self.connection.chat(self._fields(request)))

    def _fields(self, request: ChatRequest) -> JsonObject:
        return {
            "messages": request.messages,
            "seed": request.seed % (2**31 - 1),  # some servers take -1 for "random", or only 32 bits
            "temperature": request.temperature,
            "max_tokens": request.max_tokens,
            "chat_template_kwargs": {"enable_thinking": request.thinking},
        }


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


def read_completion(body: JsonObject) -> Completion:
    """`body` is from `Connection.chat`."""
    choice = body["choices"][0]
    message = choice["message"]
    return Completion(
        text=_text(message.get("content")),
        reasoning=_text(message.get("reasoning_content") or message.get("reasoning")),
        truncated=choice.get("finish_reason") in ("length", "model_length", "max_tokens"),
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

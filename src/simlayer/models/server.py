"""Any OpenAI-compatible server: vLLM, SGLang, llama.cpp, `transformers serve`, or a hosted one."""

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import get_in
from simlayer.models.chat import ChatRequest, Completion
from simlayer.models.connection import Connection
from simlayer.models.fitting import estimate

_CONTEXT_FIELDS = (
    ["max_model_len"],
    ["context_length"],
    ["context_window"],
    ["meta", "n_ctx"],
    ["meta", "n_ctx_train"],
)


class Server:
    """A `Backend`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.identity = f"{connection.url} {connection.name}"

    def count(self, text: str) -> int:
        return estimate(text)

    async def prepare(self) -> int | None:
        models = await self._connection.models()
        for model in models if isinstance(models, list) else ():
            if len(models) == 1 or get_in(model, ["id"]) == self._connection.name:
                return next((length for path in _CONTEXT_FIELDS if (length := _number(model, *path))), None)
        return None

    async def generate(self, request: ChatRequest) -> Completion:
        return read_completion(await self._connection.chat(self._fields(request)))

    def _fields(self, request: ChatRequest) -> JsonObject:
        return {
            "messages": request.messages,
            "seed": request.seed % (2**31 - 1),  # some servers take -1 for "random", or only 32 bits
            "temperature": request.temperature,
            "max_tokens": request.max_tokens,
            "chat_template_kwargs": {"enable_thinking": request.thinking},
        }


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

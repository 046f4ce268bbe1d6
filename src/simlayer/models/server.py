"""Any OpenAI-compatible server: vLLM, SGLang, llama.cpp, `transformers serve`, or a hosted one."""

import asyncio
import logging
import os
import re
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from simlayer.core import jsontext
from simlayer.core.errors import InputError, ModelError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import get_in
from simlayer.models.chat import ChatRequest, Completion, PromptTooLong
from simlayer.models.fitting import estimate
from simlayer.models.settings import ModelSettings, api_key

if TYPE_CHECKING:
    from openai import APIStatusError, AsyncOpenAI

log = logging.getLogger(__name__)

_LISTING_SECONDS = 10.0
# Fields that some servers refuse. Each is left out (`max_tokens` is renamed) once a server has complained of it.
_OPTIONAL = ("chat_template_kwargs", "max_tokens", "seed", "temperature")
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum model length|max_model_len|too long|too many tokens", re.I
)
_UNKNOWN_FIELD = re.compile(r"unsupported|not support|unrecognized|unknown|unexpected|extra|not permitted", re.I)
_CONTEXT_FIELDS = (
    ["max_model_len"],
    ["context_length"],
    ["context_window"],
    ["meta", "n_ctx"],
    ["meta", "n_ctx_train"],
)
_HINTS = {
    401: "set SIMLAYER_API_KEY",
    403: "check SIMLAYER_API_KEY",
    404: "check the model's name, and that the URL ends in /v1",
    429: "lower `concurrency`, or raise `retries`",
}


class Server:
    """A `Backend`. The `openai` client does the retries: it backs off, and waits as long as Retry-After says."""

    def __init__(self, name: str, base_url: str, settings: ModelSettings) -> None:
        self._name, self._settings, self._key = name, settings, api_key()
        self._url = _checked(base_url)
        self.identity = f"{self._url} {name}"
        self._clients: dict[int, AsyncOpenAI] = {}  # by process
        self._refused: set[str] = set()

    def count(self, text: str) -> int:
        return estimate(text)

    async def prepare(self) -> int | None:
        openai = await asyncio.to_thread(import_module, "openai")
        client = self._client().with_options(max_retries=0, timeout=min(_LISTING_SECONDS, self._settings.timeout))
        try:
            listing = jsontext.parsed((await client.models.with_raw_response.list()).text)
        except (openai.OpenAIError, ValueError):
            return None
        models = get_in(listing, ["data"])
        for model in models if isinstance(models, list) else ():
            if len(models) == 1 or get_in(model, ["id"]) == self._name:
                return next((length for path in _CONTEXT_FIELDS if (length := _number(model, *path))), None)
        return None

    async def generate(self, request: ChatRequest) -> Completion:
        import openai

        while True:
            fields = self._fields(request)
            try:
                response = await self._client().chat.completions.with_raw_response.create(
                    model=self._name,
                    messages=request.messages,  # type: ignore[arg-type]
                    extra_body=fields,
                )
                return self._completion(response.text)
            except openai.APIStatusError as error:
                self._learn_from(error, fields)
            except openai.APITimeoutError:
                raise self._error(f"did not answer in {self._settings.timeout:g} s; raise `timeout`") from None
            except openai.OpenAIError as error:
                cause = self._quoted(str(error.__cause__ or "") or str(error))
                raise self._error(f"cannot be reached ({cause}); is it running?") from None

    def _client(self) -> "AsyncOpenAI":
        import openai

        if os.getpid() not in self._clients:
            self._clients[os.getpid()] = openai.AsyncOpenAI(
                base_url=self._url,
                api_key=self._key or "none",
                max_retries=self._settings.retries,
                timeout=openai.Timeout(self._settings.timeout, connect=min(10.0, self._settings.timeout)),
            )
        return self._clients[os.getpid()]

    def _fields(self, request: ChatRequest) -> JsonObject:
        fields = {
            "seed": request.seed % (2**31 - 1),  # some servers take -1 for "random", or only 32 bits
            "temperature": request.temperature,
            "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens": request.max_tokens,
            "chat_template_kwargs": {"enable_thinking": request.thinking},
        }
        return {name: value for name, value in fields.items() if name not in self._refused}

    def _learn_from(self, error: "APIStatusError", sent: JsonObject) -> None:
        """Note the field that the server refused, or else raise."""
        said, status = error.response.text, error.status_code
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(said)):
            raise PromptTooLong(str(self._error(f"refused a prompt as too long: {self._quoted(said)}"))) from None
        if status in (400, 422) and _UNKNOWN_FIELD.search(said):
            for name in _OPTIONAL:
                if name in sent and name in said:
                    log.info("%s does not take %s", self._url, name)
                    self._refused.add(name)
                    return
        hint = f"; {_HINTS[status]}" if status in _HINTS else ""
        raise self._error(f"answered {status}: {self._quoted(said)}{hint}") from None

    def _completion(self, body: str) -> Completion:
        try:
            data = jsontext.loads(body)
        except ValueError:
            data = None
        message = get_in(data, ["choices", 0, "message"])
        if not isinstance(message, dict):
            raise self._error(f"sent something other than a chat completion: {self._quoted(body)}")
        return Completion(
            text=_text(message.get("content")),
            reasoning=_text(message.get("reasoning_content") or message.get("reasoning")),
            truncated=get_in(data, ["choices", 0, "finish_reason"]) == "length",
            prompt_tokens=_number(data, "usage", "prompt_tokens"),
            completion_tokens=_number(data, "usage", "completion_tokens"),
            reused_tokens=_number(data, "usage", "prompt_tokens_details", "cached_tokens"),
        )

    def _error(self, what: str) -> ModelError:
        return ModelError(f"the server of {self._name} at {self._url} {what}")

    def _quoted(self, said: str) -> str:
        """A server's words, short and printable, and without the key, which some repeat when they refuse it."""
        data = jsontext.parsed(said)
        paths = (["error", "message"], ["error"], ["message"], ["detail"])
        said = next((text for path in paths if isinstance(text := get_in(data, path), str)), said)
        said = said.replace(self._key, "[key]") if self._key else said
        return "".join(c for c in " ".join(said.split())[:300] if c.isprintable())


def _checked(base_url: str) -> str:
    try:
        parts = urlsplit(str(base_url))
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if "@" in str(base_url).split("//")[-1].split("/")[0] or "?" in str(base_url):
        raise InputError("the base URL must hold no password or query; put the key in SIMLAYER_API_KEY")
    if not valid or not str(base_url).isprintable():
        raise InputError(f"the base URL {base_url!r} is not like http://localhost:8000/v1")
    return str(base_url).rstrip("/").removesuffix("/chat/completions")


def _text(content: Json) -> str:
    if isinstance(content, list):
        return "".join(_text(get_in(part, ["text"])) for part in content)
    return content if isinstance(content, str) else ""


def _number(data: Json, *path: str) -> int:
    value = get_in(data, path)
    return value if type(value) is int and value > 0 else 0

"""How a model is run. `docs/reference/models.md` is the reference.

A world may come from a stranger, so its file holds only `ModelSettings`. The address, the key, the cache, the folder
of prompts and further request fields (a gateway may take an address among them) are the user's alone.
"""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject

_SWITCHES = {"on": "true", "yes": "true", "off": "false", "no": "false"}
_AnswerFormat = Literal["json", "tags"]
_CHOICES = {bool: "on or off", bool | None: "on or off", _AnswerFormat | None: "json or tags"}
_FIELDS = "SIMLAYER_MODEL_FIELDS"
_RESERVED_FIELDS = {"model", "messages", "input", "stream"}
_DEFAULT_CACHE_MB = 512.0
_DEFAULT_PREFIX_MB = 1024.0


class ModelSettings(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """How a language model is run. `SIMLAYER_MODEL_` plus a setting's name in capitals overrides it.

    Attributes:
        native: Prompt the model as Qwen-AgentWorld was trained. By default, if its name has `Qwen-AgentWorld` in it.
        thinking: The chat template's `enable_thinking`; by default on only in native mode. In any other, if reasoning
            uses up `max_tokens`, it asks again without.
        show_state: If false, the model sees only the history, and its writes stay unexplained.
        terse: Use short prompts. By default a trained model gets those that it was trained on.
        answer_format: `json` is one object, to whose schema the back end holds the model if it can. `tags` is the
            default for terse prompts and for a model that simlayer trained. Native mode has a form of its own.
        temperature: 0 is greedy. A local model samples among its 20 likeliest tokens.
        max_tokens: For an answer, reasoning included. By default a quarter of the context, at most 32,768.
        context: Tokens for prompt and answer. By default and at most the model's own, which is assumed if its server
            does not say.
        tries: How many answers to ask for while they are malformed.
        concurrency: Requests at once for a loaded world, over all threads and event loops.
        retries: Repeats after a lost connection, a timeout, 408, 409, 429 or 5xx. They wait for `Retry-After`, up to
            two minutes.
        timeout: Seconds for one request to a server.
    """

    native: bool | None = None
    thinking: bool | None = None
    show_state: bool = True
    terse: bool = False
    answer_format: _AnswerFormat | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.6
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    context: Annotated[int, Meta(ge=512)] | None = None
    tries: Annotated[int, Meta(ge=1, le=10)] = 3
    concurrency: Annotated[int, Meta(ge=1, le=1000)] = 16
    retries: Annotated[int, Meta(ge=0, le=20)] = 4
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 300.0


def with_environment(settings: ModelSettings) -> ModelSettings:
    """`settings`, with each field overridden by `SIMLAYER_MODEL_<FIELD>` where that is set."""
    stated = {
        field.name: _variable(f"SIMLAYER_MODEL_{field.name.upper()}", field.type, getattr(settings, field.name))
        for field in msgspec.structs.fields(ModelSettings)
    }
    return ModelSettings(**stated)


def request_fields(model: str) -> JsonObject:
    """What the user adds to each request for `model`. The object under a key `@NAME` is for the model NAME alone."""
    given = jsontext.parsed(os.environ.get(_FIELDS, "").strip() or "{}")
    if not isinstance(given, dict) or not isinstance(own := given.get(f"@{model}", {}), dict):
        raise InputError(f'{_FIELDS}: expected a JSON object, such as {{"reasoning_effort": "low"}}')
    fields = {name: value for name, value in given.items() if not name.startswith("@")} | own
    if reserved := sorted(fields.keys() & _RESERVED_FIELDS):
        raise InputError(f"{_FIELDS} cannot set `{reserved[0]}`, which simlayer sets itself")
    return fields


def prompts_folder() -> Path | None:
    """The user's copy of Qwen-AgentWorld's repository, or of its `prompts`."""
    stated = os.environ.get("SIMLAYER_MODEL_PROMPTS")
    return Path(stated).expanduser() if stated else None


def cache_folder() -> Path:
    if stated := os.environ.get("SIMLAYER_CACHE_DIR"):
        return Path(stated).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "simlayer")  # noqa: PTH111


def cache_bytes() -> int:
    return _bytes("SIMLAYER_CACHE_MB", _DEFAULT_CACHE_MB)


def prefix_bytes() -> int:
    """The memory in which a local model keeps its work on recent prompts."""
    return _bytes("SIMLAYER_PREFIX_MB", _DEFAULT_PREFIX_MB)


def _bytes(name: str, default_mb: float) -> int:
    return int(_variable(name, Annotated[float, Meta(ge=0, le=1e9)], default_mb) * 2**20)


def _variable(name: str, kind: Any, default: Any) -> Any:
    if not (text := os.environ.get(name, "").strip()):
        return default
    try:
        return msgspec.convert(_SWITCHES.get(text.lower(), text), kind, strict=False)
    except msgspec.ValidationError as error:
        expected = str(error).removeprefix("Expected ").split(", got")[0].replace(" | null", "")
        raise InputError(f"{name}={text}: expected {_CHOICES.get(kind, expected)}") from None

"""Language-model back ends, and the prompt that turns one into a world model."""

import os
import re

from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.models.chat import Backend, ChatModel
from simlayer.models.folder import TrainingNotes
from simlayer.models.settings import ModelSettings, cache_bytes, cache_folder, with_environment

_NATIVE_NAME = re.compile(r"qwen[-_]?agent[-_]?world", re.I)


def open_model(name: str, base_url: str | None = None, settings: ModelSettings | None = None) -> ChatModel:
    """The model `name` served at `base_url`, or without one a local name or folder.

        model = open_model("Qwen/Qwen-AgentWorld-35B-A3B", "http://localhost:8000/v1")
        model.complete(ChatRequest([{"role": "user", "content": "Hello"}], seed=0)).text
        model.usage.completion_tokens

    Environment variables override `settings`. Nothing is loaded or contacted before the first request.
    """
    from simlayer.models.cache import Cache
    from simlayer.models.client import ModelClient

    name = os.fspath(name) if isinstance(name, os.PathLike) else name
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"a model is given by its name or folder, not {name!r}")
    settings = settings or ModelSettings()
    # A server too may offer a model under its folder's path.
    trained = TrainingNotes.of(os.path.expanduser(name))  # noqa: PTH111
    context = min(filter(None, [settings.context, trained.context]), default=None)
    settings = with_environment(replace(settings, terse=settings.terse or trained.terse, context=context))
    if settings.native is None:  # a model that simlayer trained further knows simlayer's prompts
        settings = replace(settings, native=bool(_NATIVE_NAME.search(name)) and trained == TrainingNotes())
    if settings.thinking is None:
        settings = replace(settings, thinking=settings.native)
    if settings.answer_format is None:
        settings = replace(settings, answer_format="json" if trained == TrainingNotes() else "tags")
    cache = Cache(cache_folder(), cache_bytes())
    backend: Backend
    if base_url is None:
        from simlayer.models.local import LocalBackend

        backend = LocalBackend(name)
    else:
        from simlayer.models.connection import Connection
        from simlayer.models.server import ServerBackend

        backend = ServerBackend(Connection(name, base_url, timeout=settings.timeout, retries=settings.retries), cache)
    return ModelClient(name, backend, settings, cache)


def open_if_named(name: str | None, base_url: str | None, if_only_url: str) -> ChatModel | None:
    """For a model that is optional. `if_only_url` is the error for a URL with no name, in the caller's terms."""
    if name is None and base_url is not None:
        raise InputError(if_only_url)
    return None if name is None else open_model(name, base_url)

"""What both back ends share: redaction, the cache, the bound on concurrency, the second try, and the counts.

All requests of a process run on one event loop in a thread of its own. So one bound holds over callers in any thread
or loop, nothing here needs a lock, and a caller who gives up ends its request.
"""

import asyncio
import os
import re
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.placeholders import PLACEHOLDER
from simlayer.core.redaction import Redactor, secret_variables
from simlayer.models.answer import OBSERVATION, split_reasoning
from simlayer.models.cache import Cache
from simlayer.models.chat import Backend, ChatRequest, Completion, PromptTooLong, Usage
from simlayer.models.settings import ModelSettings

T = TypeVar("T")

_SHORTEST_SECRET = 4  # fewer characters also stand inside ids and words

_SMALLEST_CONTEXT = 512
_STATED_CONTEXT = re.compile(r"too long: .*?(?:maximum|context|allowed)\D{0,40}(\d{3,})", re.I)
_MOST_ANSWER_TOKENS = 32_768

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, since a fork takes no thread along


def answer_room(context: int) -> int:
    """The tokens that are kept for an answer, unless `max_tokens` says otherwise."""
    return min(_MOST_ANSWER_TOKENS, context // 4)


def _submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    if os.getpid() not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), loop) is loop:
            threading.Thread(target=loop.run_forever, name="simlayer-models", daemon=True).start()
        else:
            loop.close()
    return asyncio.run_coroutine_threadsafe(work, _loops[os.getpid()])


def _wait(future: Future[T]) -> T:
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C, the request must not run on


class _Flight(Struct):
    """A request under way, which callers with the same key share."""

    task: "asyncio.Task[Completion]"
    callers: int = 0


class ModelClient:
    """A `ChatModel`. Get one from `open_model`."""

    def __init__(self, name: str, backend: Backend, settings: ModelSettings, cache: Cache) -> None:
        self.name, self.settings, self.usage = name, settings, Usage()
        self._backend, self._cache = backend, cache
        self._secrets = secret_variables(os.environ)
        # Each step counts the earlier turns again.
        self._count = lru_cache(maxsize=2048)(lambda text: backend.count(Redactor(self._secrets).redact(text)))
        self._context: int | None = None
        self._context_is_assumed = False
        self._enter_process()

    def _enter_process(self) -> None:
        self._process = os.getpid()
        self._slots = asyncio.Semaphore(self.settings.concurrency)
        self._preparing = asyncio.Lock()
        self._flights: dict[str, _Flight] = {}

    @property
    def identity(self) -> str:
        _ = self.context  # the back end knows its weights once it is prepared
        return self._backend.identity

    @property
    def context(self) -> int:
        return self._context or _wait(_submit(self._prepare()))

    @property
    def max_tokens(self) -> int:
        if (stated := self.settings.max_tokens) is None:
            return answer_room(self.context)
        if stated >= self.context:
            raise InputError(
                f"max_tokens ({stated}) leaves no room for a prompt in a context of {self.context} tokens; "
                "lower it, or raise `context`"
            )
        return stated

    def count(self, text: str) -> int:
        if self._context is None:
            _wait(_submit(self._prepare()))
        return self._count(_encodable(text))

    def complete(self, request: ChatRequest) -> Completion:
        return _wait(_submit(self._complete(request)))

    async def acomplete(self, request: ChatRequest) -> Completion:
        return await asyncio.wrap_future(_submit(self._complete(request)))

    def __repr__(self) -> str:
        return f"<Model {self.name}>"

    async def _prepare(self) -> int:
        if self._process != os.getpid():
            self._enter_process()
        async with self._preparing:
            if self._context is None:
                found = await self._backend.prepare()
                # The length shapes the prompts, so cached answers can be found without the server only if it is kept.
                key = self._context_key()
                if found is not None:
                    self._cache.add(key, b"%d" % found, replace=True)
                elif kept := self._cache.get(key):
                    found = int(kept)
                stated = self.settings.context
                self._context_is_assumed = not (stated or found)
                self._context = min(filter(None, [stated, found]), default=self._backend.assumed_context)
            return self._context

    def _context_key(self) -> str:
        return jsontext.digest(["context", self._backend.identity])

    def _correct_context(self, refusal: PromptTooLong) -> None:
        """Replace an assumed context by the one that the refusal names, or else by a quarter of it."""
        named = int(found[1]) if (found := _STATED_CONTEXT.search(str(refusal))) else 0
        if self._context_is_assumed and _SMALLEST_CONTEXT <= named < self.context:
            self._context, self._context_is_assumed = named, False
            self._cache.add(self._context_key(), b"%d" % named, replace=True)
        elif self._context_is_assumed and not named:
            self._context = max(self.context // 4, min(self.context, 16 * _SMALLEST_CONTEXT))

    async def _complete(self, request: ChatRequest) -> Completion:
        await self._prepare()
        if not request.messages:
            return Completion("")
        # No secret reaches the model or the cache. The redactor is a new one, so that equal requests stay equal.
        originals: dict[str, str] = {}
        secrets = [*self._secrets, *(secret for secret in request.secrets if len(secret) >= _SHORTEST_SECRET)]
        messages = Redactor(secrets).redact(request.messages, originals)
        request, completion = replace(request, messages=messages), None
        while completion is None:
            sent = self._filled_in(request)
            try:
                completion = await self._cached(sent)
            except PromptTooLong as refusal:
                # The room that was kept for the answer may be what did not fit.
                self._correct_context(refusal)
                if self._filled_in(request) == sent:
                    raise
        return replace(completion, text=_restored(completion.text, originals)) if originals else completion

    async def _cached(self, request: ChatRequest) -> Completion:
        key = jsontext.digest([self._backend.identity, {k: v for k, v in asdict(request).items() if k != "secrets"}])
        if (kept := self._cache.get(key)) is not None:
            self.usage.cache_hits += 1
            return _decoded(kept)
        if (flight := self._flights.get(key)) is None:
            flight = self._flights[key] = _Flight(asyncio.create_task(self._fetch(key, request)))
        else:
            self.usage.cache_hits += 1
        flight.callers += 1
        try:
            return await asyncio.shield(flight.task)
        finally:
            flight.callers -= 1
            if not flight.callers:
                del self._flights[key]
                flight.task.cancel()

    def _filled_in(self, request: ChatRequest) -> ChatRequest:
        return ChatRequest(
            [{**message, "content": _encodable(message["content"])} for message in request.messages],
            request.seed,
            request.max_tokens or self.max_tokens,
            self.settings.temperature if request.temperature is None else request.temperature,
            bool(self.settings.thinking) if request.thinking is None else request.thinking,
            tools=request.tools,
            schema=request.schema,
        )

    async def _fetch(self, key: str, request: ChatRequest) -> Completion:
        async with self._slots:
            completion = await self._generate(request)
            if request.thinking and not self.settings.native and _thought_too_long(completion):
                completion = await self._generate(replace(request, thinking=False))
        return _decoded(self._cache.add(key, jsontext.dumps(msgspec.to_builtins(completion))))

    async def _generate(self, request: ChatRequest) -> Completion:
        completion = await self._backend.generate(request)
        self.usage.requests += 1
        self.usage.prompt_tokens += completion.prompt_tokens
        self.usage.completion_tokens += completion.completion_tokens
        self.usage.reused_tokens += completion.reused_tokens
        text, thought = split_reasoning(completion.text)
        return replace(completion, text=text, reasoning=completion.reasoning or thought)


def _restored(text: str, originals: dict[str, str]) -> str:
    """The caller gets back what it gave: a model that echoes a password, or stores it, must not change it."""
    return PLACEHOLDER.sub(lambda match: originals.get(match[0], match[0]), text)


def _thought_too_long(completion: Completion) -> bool:
    """A chat template may open the think block itself, so cut-off reasoning need not be marked as such."""
    if completion.truncated:
        return f"</{OBSERVATION}>" not in completion.text
    return bool(completion.reasoning) and not completion.text.strip()


def _encodable(text: str) -> str:
    """Without lone surrogates, which JSON can hold but servers and tokenizers refuse."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _decoded(value: bytes) -> Completion:
    return Completion(**jsontext.loads(value))

"""A transformers model in this process, on a GPU where there is one."""

import asyncio
import os
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from simlayer.core.errors import InputError, ModelError
from simlayer.models.chat import ChatRequest, Completion, PromptTooLong
from simlayer.models.chat_text import chat_text
from simlayer.models.folder import TrainingNotes, folder_version
from simlayer.models.settings import prefix_bytes

if TYPE_CHECKING:
    from simlayer.models.batching import Batch
    from simlayer.models.constraint import Grammars
    from simlayer.models.decoding import Generation


class _Order(NamedTuple):
    request: ChatRequest
    result: Future[Completion]
    abandoned: threading.Event


class LocalBackend:
    """A `Backend` that answers the waiting requests together. It runs no code from the model's folder or repository."""

    assumed_context = 8192

    def __init__(self, name: str) -> None:
        if not all(map(find_spec, ("torch", "transformers", "llguidance"))):
            raise InputError(
                f"running {name} here needs the `local` extra (torch, transformers and llguidance); "
                "install it, or give the --base-url of a server"
            )
        folder = Path(name).expanduser() if name.startswith("~/") else Path(name)
        if folder.exists() or folder.is_absolute() or name.startswith("."):
            if not (folder / "config.json").is_file():
                raise InputError(f"{folder / 'config.json'}: no such file; a local model is a transformers folder")
            name = str(folder.resolve())
        elif "://" in name:
            raise InputError("a model is a name or folder; give a server's address as the base URL (--base-url)")
        self._name = self.identity = name
        self._workers: dict[int, ThreadPoolExecutor] = {}  # by process
        self._tokenizer: Any = None
        self._model: Any = None
        self._context: int | None = None
        self._batch: Batch | None = None
        self._grammars: Grammars | None = None
        self._waiting: deque[_Order] = deque()

    async def prepare(self) -> int | None:
        await asyncio.wrap_future(self._worker().submit(self._load_tokenizer))
        return TrainingNotes.of(self._name).context or self._context

    def count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    async def generate(self, request: ChatRequest) -> Completion:
        worker = self._worker()
        self._waiting.append(order := _Order(request, Future(), threading.Event()))
        worker.submit(self._work)
        try:
            return await asyncio.wrap_future(order.result)
        finally:
            order.abandoned.set()

    def _worker(self) -> ThreadPoolExecutor:
        if os.getpid() not in self._workers:
            self._workers[os.getpid()] = ThreadPoolExecutor(1, "simlayer-local")
            self._waiting, self._batch = deque(), None  # a forked process has no part in its parent's requests
        return self._workers[os.getpid()]

    def _load_tokenizer(self) -> None:
        """The weights wait for a request that the cache cannot answer."""
        from transformers import AutoConfig, AutoTokenizer
        from transformers.utils.hub import cached_file

        config = self._load(AutoConfig)
        self._tokenizer = self._load(AutoTokenizer)
        self._context = getattr(config.get_text_config(), "max_position_embeddings", None)
        if (version := folder_version(self._name)) is None:  # each commit on the hub has a folder of its own
            version = Path(cached_file(self._name, "config.json", local_files_only=True) or "").parent.name
        self.identity = f"{self._name} {version}"

    def _load(self, kind: Any, **options: Any) -> Any:
        try:
            return kind.from_pretrained(self._name, trust_remote_code=False, **options)
        except Exception as error:  # transformers, the hub and safetensors share no base class
            raise ModelError(f"cannot load the model {self._name}: {first_line(error)}") from error

    def _weights(self) -> Any:
        if self._model is None:
            import torch
            from transformers import AutoModelForCausalLM

            device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
            if device is None:
                limit_cpu_kernels()
                self._model = self._load(AutoModelForCausalLM, dtype=cpu_dtype())
            else:
                placement = "auto" if device.type == "cuda" else device.type
                self._model = self._load(AutoModelForCausalLM, dtype="auto", device_map=placement)
        return self._model

    def _tokens(self, request: ChatRequest) -> list[int]:
        text = chat_text(self._tokenizer, request.messages, thinking=request.thinking, tools=request.tools)
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _work(self) -> None:
        """Until no request waits or runs. One that arrives meanwhile joins at the next pass."""
        running: dict[Generation, _Order] = {}
        while self._waiting or running:
            order = self._waiting.popleft() if self._waiting else None
            if order is not None and not order.result.set_running_or_notify_cancel():
                continue
            try:
                self._pass(order, running)
            except Exception as error:  # out of memory, or a chat template that refuses the messages
                failure = ModelError(f"the model {self._name} failed: {first_line(error)}")
                failure.__cause__ = error
                for failed in [order] if order else running.values():
                    failed.result.set_exception(error if isinstance(error, ModelError) else failure)
                if order is None:
                    running, self._batch = {}, None
            for answer in [answer for answer in running if answer.over]:
                running.pop(answer).result.set_result(answer.completion())

    def _pass(self, order: _Order | None, running: "dict[Generation, _Order]") -> None:
        """Take in a new request, or else advance those under way."""
        import torch

        from simlayer.models.batching import Batch, can_batch
        from simlayer.models.constraint import Grammars
        from simlayer.models.decoding import Generation, end_tokens, generate

        if order is None:
            with torch.inference_mode():
                return self._batch.advance() if self._batch else None
        prompt, budget = self._tokens(order.request), order.request.max_tokens or 1
        if self._context is not None and (budget := min(budget, self._context - len(prompt))) < 1:
            raise PromptTooLong(f"a prompt of {len(prompt)} tokens is too long for {self._name}")
        model, constraint = self._weights(), None
        if (schema := order.request.schema) is not None:
            size = model.config.get_text_config().vocab_size
            self._grammars = self._grammars or Grammars(self._tokenizer, size, end_tokens(model, self._tokenizer))
            constraint = self._grammars.constraint(schema, prompt, thinking=bool(order.request.thinking))
        answer = Generation(model, self._tokenizer, prompt, budget, order.request, order.abandoned, constraint)
        if self._batch is None and can_batch(model):
            self._batch = Batch(model, prefix_bytes())
        with torch.inference_mode():
            self._batch.admit(answer) if self._batch else generate(model, answer)
        running[answer] = order
        return None


def cpu_dtype() -> Any:
    """bfloat16 is several times as fast as float32 on a processor that has it, and far slower on others."""
    import torch

    has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if has_bfloat16 else torch.float32


def limit_cpu_kernels() -> None:
    """oneDNN and torch each keep a kernel for 1,024 shapes, which takes gigabytes when every prompt has its own length.

    They read these variables at the first product in bfloat16. One pass through a model needs fewer shapes than this.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "128")


def first_line(error: Exception) -> str:
    return str(error).strip().split("\n")[0][:300] or type(error).__name__

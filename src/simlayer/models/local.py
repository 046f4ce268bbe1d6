"""A transformers model in this process, on a GPU where there is one."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from simlayer.core import jsontext
from simlayer.core.errors import InputError, ModelError
from simlayer.models.chat import ChatRequest, Completion, PromptTooLong


class Local:
    """A `Backend` that answers one request at a time. It runs no code from the model's folder or repository."""

    def __init__(self, name: str) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise InputError(
                f"running {name} here needs the `local` extra (torch and transformers); "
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

    async def prepare(self) -> int | None:
        await asyncio.wrap_future(self._worker().submit(self._load_tokenizer))
        return self._context

    def count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    async def generate(self, request: ChatRequest) -> Completion:
        abandoned = threading.Event()
        try:
            return await asyncio.wrap_future(self._worker().submit(self._generate, request, abandoned))
        finally:
            abandoned.set()

    def _worker(self) -> ThreadPoolExecutor:
        if os.getpid() not in self._workers:
            self._workers[os.getpid()] = ThreadPoolExecutor(1, "simlayer-local")
        return self._workers[os.getpid()]

    def _load_tokenizer(self) -> None:
        """The weights wait for a request that the cache cannot answer."""
        from transformers import AutoConfig, AutoTokenizer
        from transformers.utils.hub import cached_file

        config = self._load(AutoConfig)
        self._tokenizer = self._load(AutoTokenizer)
        self._context = getattr(config.get_text_config(), "max_position_embeddings", None)
        # Training rewrites a folder in place, and a hub name moves to new commits, each with a folder of its own.
        folder = Path(self._name)
        if folder.is_dir():
            files = [[f.name, f.stat().st_size, f.stat().st_mtime_ns] for f in sorted(folder.iterdir()) if f.is_file()]
            version = jsontext.digest(files)
        else:
            version = Path(cached_file(self._name, "config.json", local_files_only=True) or "").parent.name
        self.identity = f"{self._name} {version}"

    def _load(self, kind: Any, **options: Any) -> Any:
        try:
            return kind.from_pretrained(self._name, trust_remote_code=False, **options)
        except Exception as error:  # transformers, the hub and safetensors share no base class
            raise ModelError(f"cannot load the model {self._name}: {_first_line(error)}") from error

    def _weights(self) -> Any:
        if self._model is None:
            import torch
            from transformers import AutoModelForCausalLM

            device = torch.accelerator.current_accelerator(check_available=True)
            if device is None:
                self._model = self._load(AutoModelForCausalLM, dtype=_cpu_dtype())
            else:
                placement = "auto" if device.type == "cuda" else device.type
                self._model = self._load(AutoModelForCausalLM, dtype="auto", device_map=placement)
        return self._model

    def _tokens(self, request: ChatRequest) -> list[int]:
        if self._tokenizer.chat_template is None:
            text = "".join(f"{message['content']}\n\n" for message in request.messages)
            return list(self._tokenizer.encode(text, verbose=False))
        text = self._tokenizer.apply_chat_template(
            request.messages, add_generation_prompt=True, tokenize=False, enable_thinking=request.thinking
        )
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _generate(self, request: ChatRequest, abandoned: threading.Event) -> Completion:
        from simlayer.models.decoding import decode

        try:
            prompt = self._tokens(request)
            budget = request.max_tokens or 1
            if self._context is not None and (budget := min(budget, self._context - len(prompt))) < 1:
                raise PromptTooLong(f"a prompt of {len(prompt)} tokens is too long for {self._name}")
            return decode(self._weights(), self._tokenizer, prompt, budget, request, abandoned)
        except ModelError:
            raise
        except Exception as error:  # out of memory, or a chat template that refuses the messages
            raise ModelError(f"the model {self._name} failed: {_first_line(error)}") from error


def _cpu_dtype() -> Any:
    """bfloat16 is several times as fast as float32 on a processor that has it, and far slower on others."""
    import torch

    has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if has_bfloat16 else torch.float32


def _first_line(error: Exception) -> str:
    return str(error).strip().split("\n")[0][:300] or type(error).__name__

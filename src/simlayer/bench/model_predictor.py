"""A language model as the benchmark asks it: the row's own messages, once, with no cache between."""

from msgspec import Struct

from simlayer.bench.checkpoint import ERROR
from simlayer.bench.endpoint import Endpoint
from simlayer.bench.rows import BenchRow
from simlayer.core.jsontext import JsonObject
from simlayer.models.chat import Backend, ChatRequest, Completion, Message


class Sampling(Struct, frozen=True, kw_only=True):
    """How the model is sampled. The defaults are the official script's."""

    max_tokens: int = 32768
    temperature: float = 0.6
    thinking: bool | None = None  # `None` leaves it to the model
    seed: int = 0  # for a local model


class ModelPredictor:
    """Predicts rows with the model `name` at `endpoint`, or without one with a local name or folder."""

    def __init__(self, name: str, endpoint: Endpoint | None, sampling: Sampling) -> None:
        self._name, self._endpoint, self._sampling = name, endpoint, sampling
        self._backend: Backend = endpoint or _open_local(name)

    async def settings(self) -> JsonObject:
        given = self._sampling
        settings = {"model": self._name, "max_tokens": given.max_tokens, "temperature": given.temperature}
        if self._endpoint is None:
            await self._backend.prepare()
            settings |= {"weights": self._backend.identity, "seed": given.seed}
        else:
            settings["weights"] = await self._endpoint.served()
        return settings if given.thinking is None else settings | {"thinking": given.thinking}

    async def complete(self, messages: list[Message], attempt: int = 0) -> Completion:
        given = self._sampling
        thinking = given.thinking if self._endpoint else given.thinking is not False
        request = ChatRequest(messages, given.seed + attempt, given.max_tokens, given.temperature, thinking)
        return await self._backend.generate(request)

    async def answer(self, row: BenchRow) -> JsonObject:
        completion = await self.complete(row.messages)
        if completion.text:
            return {"gen": completion.text}
        # This is the model's answer. To ask until it gives a better one would flatter it.
        cause = "used up --max-tokens before it answered" if completion.truncated else "gave an empty answer"
        return {"gen": "", ERROR: f"the model {cause}"}

    async def aclose(self) -> None:
        if self._endpoint is not None:
            await self._endpoint.aclose()


def _open_local(name: str) -> Backend:
    from simlayer.models.local import LocalBackend

    return LocalBackend(name)

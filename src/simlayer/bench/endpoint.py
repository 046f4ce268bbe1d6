"""A server, sent what the official script sends and no more."""

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject
from simlayer.models.chat import ChatRequest
from simlayer.models.connection import Connection
from simlayer.models.server import ServerBackend

_RETRIES = 3


class Endpoint(ServerBackend):
    def __init__(self, name: str, base_url: str, key: str | None, timeout: float) -> None:
        # An answer that took longer than the generous timeout would do so again, so the next run asks for it.
        super().__init__(Connection(name, base_url, timeout=timeout, retries=_RETRIES, key=key, repeat_slow=False))

    async def served(self) -> str:
        """Differs when other weights answer. The address, which often changes, counts if nothing else is known."""
        await self.prepare()
        if self.weights and (fields := self.connection.user_fields):
            return jsontext.digest([self.weights, fields])
        return self.weights or jsontext.digest(self.identity)

    async def aclose(self) -> None:
        await self.connection.aclose()

    def _fields(self, request: ChatRequest) -> JsonObject:
        unasked = ("seed", "chat_template_kwargs") if request.thinking is None else ("seed",)
        return {name: value for name, value in super()._fields(request).items() if name not in unasked}

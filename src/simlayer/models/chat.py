"""What a world needs from a language model."""

from typing import Literal, Protocol, TypedDict

from msgspec import Struct


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


class ChatRequest(Struct, frozen=True):
    messages: list[Message]
    seed: int


class Completion(Struct, frozen=True):
    text: str


class ChatModel(Protocol):
    """A back end. Both calls raise `ModelError` when the model cannot be reached."""

    def complete(self, request: ChatRequest) -> Completion: ...

    async def acomplete(self, request: ChatRequest) -> Completion: ...

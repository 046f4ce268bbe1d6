"""What simlayer needs from a language model."""

from typing import Final, Literal, NotRequired, Protocol, TypedDict

from msgspec import Struct

from simlayer.core.errors import ModelError, Unanswerable
from simlayer.core.jsontext import JsonObject
from simlayer.models.settings import ModelSettings


class Message(TypedDict):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: NotRequired[list[JsonObject]]
    tool_call_id: NotRequired[str]


class ChatRequest(Struct, frozen=True):
    """A field left at `None` takes the model's setting."""

    messages: list[Message]
    seed: int
    max_tokens: int | None = None
    temperature: float | None = None
    thinking: bool | None = None
    secrets: tuple[str, ...] = ()  # to hide in the messages, beside those that a name or a shape gives away
    tools: tuple[JsonObject, ...] = ()  # for a local model's chat template, in the form of OpenAI's chat API
    schema: JsonObject | None = None  # a JSON Schema for the answer, to which a back end holds the model if it can


# Asks nothing. Once it has been answered, `context` and `count` wait for no server or download.
GET_READY: Final = ChatRequest([], 0)


class Completion(Struct, frozen=True, omit_defaults=True):
    text: str  # without reasoning
    reasoning: str = ""
    truncated: bool = False  # whether the token budget ended it
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reused_tokens: int = 0  # prompt tokens that the back end had kept from an earlier request


class Usage(Struct):
    """Totals since the model was opened. An answer from the cache costs no tokens."""

    requests: int = 0
    cache_hits: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reused_tokens: int = 0


class PromptTooLong(ModelError):
    """The back end refused a request that does not fit its context."""


class UnusableAnswer(ModelError, Unanswerable):
    """The model works, but has no usable answer to this one call."""


class ChatModel(Protocol):
    """Safe to share between threads and event loops. Raises `ModelError` when the model cannot be reached."""

    name: str
    settings: ModelSettings
    usage: Usage

    @property
    def identity(self) -> str:
        """Differs whenever the weights may, and holds no secret."""

    @property
    def context(self) -> int:
        """How many tokens a prompt and its answer may have together."""

    @property
    def max_tokens(self) -> int:
        """How many of them are kept for the answer."""

    def count(self, text: str) -> int:
        """The tokens in `text`, or an estimate that errs high."""

    def complete(self, request: ChatRequest) -> Completion: ...

    async def acomplete(self, request: ChatRequest) -> Completion: ...


class Backend(Protocol):
    """Where completions come from. `models.client` adds all that back ends share, and calls them on one event loop."""

    assumed_context: int  # for when `prepare` cannot tell

    @property
    def identity(self) -> str:
        """Differs whenever the answers may. It is read after `prepare`, and holds no secret."""

    async def prepare(self) -> int | None:
        """Get ready to `count`. Returns the length of the context, if the back end can tell."""

    def count(self, text: str) -> int: ...

    async def generate(self, request: ChatRequest) -> Completion:
        """No field of `request` but `schema` is `None`."""

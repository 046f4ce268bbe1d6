"""What the author of `tools.py` uses: the decorators, `ctx`, `ToolError` and `Reply`."""

import random
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, Final, TypeVar

import msgspec

from simlayer.code.drafts import draft_of, finished_reply
from simlayer.code.runner import Request
from simlayer.code.screens import Element, element_with_id, written
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.lazy import lazy
from simlayer.rules.styles import STYLES, Style, render

Function = TypeVar("Function", bound=Callable[..., Any])

# While a file loads: takes the kind, name, function and options of each definition.
on_definition: Final[ContextVar[Callable[[str, str, Any, JsonObject], None]]] = ContextVar("on_definition")


def decorator(kind: str, name: Any, **options: Json) -> Any:
    """Registers a function with the file that is loading. Used bare, it takes the function's name.

    If the file is imported in the ordinary way, as by its own tests, the function is left as it is.
    """
    if callable(name):
        return decorator(kind, name.__name__, **options)(name)
    if not isinstance(name, str):
        raise TypeError(f"@simlayer.{kind} takes a name, not {name!r}")

    def register(function: Function) -> Function:
        if (define := on_definition.get(None)) is not None:
            define(kind, name, function, options)
        return function

    return register


def tool(name: Any, *, validate: bool = True) -> Any:
    """In `tools.py`, make `function(ctx, args)` answer a tool. It returns text, JSON data or a `Reply`.

    Args:
        name: The tool's name, or `server/name`. Without brackets, the decorator takes the function's name.
        validate: With `False`, the function also gets the calls that the tool's schema forbids.
    """
    return decorator("tool", name, validate=validate)


def observer(name: Any, *, errors: bool = False) -> Any:
    """In `tools.py`, make `function(ctx, args, text)` take in what a tool's real reply shows.

    Args:
        name: The tool's name, or `server/name`.
        errors: With `True`, the function also gets the replies that are flagged as errors.
    """
    return decorator("observer", name, errors=errors)


class ToolError(Exception):
    """Raise it in `tools.py` to give an error reply. The call then changes nothing.

    Args:
        message: The reply: text, or JSON data.
        structured: Its structured content.
        code: Makes it a JSON-RPC error with this code.
        keep_changes: Keep what the call has changed, as when a failed login is counted.
        is_error: With `False` the reply is not flagged, as where a system returns `{"error": ...}` like any other.
    """

    def __init__(
        self,
        message: Json,
        *,
        structured: Json = None,
        code: int | None = None,
        keep_changes: bool = False,
        is_error: bool = True,
    ) -> None:
        super().__init__(message)
        self.message, self.structured, self.code, self.keep_changes = message, structured, code, keep_changes
        self.is_error = is_error


class Reply:
    """Return it from a tool in `tools.py` when the reply is more than a text.

    Args:
        text: Text, or JSON data.
        structured: Its structured content.
        content: Its MCP content blocks.
    """

    def __init__(self, text: Json, *, structured: Json = None, content: list[JsonObject] | None = None) -> None:
        self.text, self.structured, self.content = text, structured, content


class Context:
    """The `ctx` of one call in `tools.py`.

    Attributes:
        tool: The name under which the function was registered.
        unsure: Set it to halve the reply's confidence, as when it rests on a record that is known only in part.
        problem: What the tool's schema has against the arguments, or `None`. See `validate`.
        structured: For an observer, the real reply's structured content.
        is_error: For an observer, whether the real reply is flagged as an error.
        predicted: For an observer, the text that the tool gave, or `None`.
    """

    unsure: bool = False
    structured: Json = None
    is_error: bool = False
    predicted: str | None = None

    def __init__(self, request: Request) -> None:
        self._request, self.tool, self.problem = request, request.name, request.problem
        if (real := request.real) is not None:
            self.structured = msgspec.to_builtins(real.structured)
            self.is_error, self.predicted = real.is_error, real.predicted

    @lazy
    def state(self) -> Any:
        """The world's state. Read and change it as plain dicts and lists."""
        return draft_of(self._request.state)

    @lazy
    def sent(self) -> JsonObject:
        """The arguments as they were sent, without the schema's defaults."""
        arguments: JsonObject = msgspec.to_builtins(self._request.arguments)
        return {name: value for name, value in arguments.items() if name not in self._request.defaulted}

    @lazy
    def schema(self) -> Json:
        """With `validate=False`, the tool's input schema."""
        return msgspec.to_builtins(self._request.schema)

    @lazy
    def now(self) -> datetime:
        """The simulated clock, in UTC."""
        return datetime.fromtimestamp(self._request.now, UTC)

    @lazy
    def random(self) -> random.Random:
        """Seeded by the episode and the step."""
        return random.Random(self._request.seed)

    def uuid(self) -> str:
        """A new random UUID, of version 4."""
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def hex(self, length: int = 32) -> str:
        """A new random id of so many hexadecimal digits."""
        return f"{self.random.getrandbits(4 * length):0{length}x}"

    def next_id(self, name: str = "id", start: int = 1) -> int:
        """The next number of a counter. The last one given is kept in `state["counters"][name]`."""
        counters = self.state.setdefault("counters", {})
        number: int = counters.get(name, start - 1) + 1
        counters[name] = number
        return number

    def show(self, root: Element) -> str:
        """The text of a screen, which becomes the state's `screen`. Elements that stay keep their ids."""
        text = written(root, self.state.get("screen", ""))
        self.state.update(screen=text, url=root.properties.get("url"), title=root.name)
        return text

    def find(self, root: Element, id: str | int) -> Element:
        """The element of the present screen's tree that an agent means by an id. Raises `ToolError` if none has it."""
        if (found := element_with_id(root, self.state.get("screen", ""), str(id))) is None:
            raise ToolError(f"Error: no element with id {str(id)!r} on the screen")
        return found

    def json(self, data: Json, style: Style | None = None) -> str:
        """`data` as text, spelled as the recordings spell JSON, or else in one of the styles that rules have."""
        if style is not None and style not in STYLES:
            raise ValueError(f"the style must be one of {', '.join(STYLES)}, not {style!r}")
        return render(finished_reply(data), style or self._request.style, self._request.escape)

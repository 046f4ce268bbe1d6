"""What runs `tools.py`, in this process or in a sandbox. Data goes in and data comes out."""

from collections.abc import Sequence
from typing import Annotated, Final, Literal, Protocol

from msgspec import Meta, Struct

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.rules.styles import Style

TOOLS_FILE: Final = "tools.py"


class CodeError(InputError):
    """A world's `tools.py` is broken, or raised an exception. The message gives the file, the line and the cause."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file, self.line, self.cause = file, line, cause

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.cause}"


StopReason = Literal["time", "memory", "output", "crash"]


class CodeStopped(CodeError):
    """The sandbox ended the code for passing a limit, or the code ended the sandbox's process."""

    def __init__(self, file: str, line: int | None, cause: str, reason: StopReason = "crash") -> None:
        super().__init__(file, line, cause)
        self.reason = reason


class Definition(Struct, frozen=True):
    """A function that a decorator registered."""

    kind: str  # the decorator: `tool`, `observer`, ...
    name: str  # as the file spells it
    line: int
    options: JsonObject = {}  # the decorator's keyword arguments


class RealReply(Struct, frozen=True):
    """What an observer is told."""

    text: str
    structured: Json = None
    is_error: bool = False
    predicted: str | None = None  # what the tool answered


class Request(Struct, frozen=True):
    """One run of a tool, or of an observer if there is a `real` reply."""

    name: str  # of the `Definition`
    arguments: JsonObject
    state: Json  # frozen JSON, or an overlay of it
    now: float  # seconds since 1970
    seed: str
    style: Style = "spaced"  # how the server spells JSON
    escape: bool = False
    defaulted: list[str] = []  # the arguments that were not sent, and come from the schema
    problem: str | None = None  # what the schema has against the arguments
    schema: Json = None  # the tool's, if the function validates for itself
    real: RealReply | None = None
    trial: bool = False  # the world is only trying out a correction, and will ignore a failure


class Result(Struct):
    """What a run gave. `text` is `None` for an observer, and for a tool that passed its call on."""

    state: Json  # the request's own object if nothing changed; else it shares the parts that did not
    text: str | None = None
    structured: Json = None
    content: list[JsonObject] | None = None
    is_error: bool = False
    code: int | None = None  # makes it a JSON-RPC error
    passed: bool = False  # it raised `NotImplementedError`
    used_state: bool = False
    unsure: bool = False
    branches: set[int] = set()  # those that ran, as places in the list that `branches.find_branches` gives


class CheckRequest(Struct, frozen=True, kw_only=True):
    """One run of a task's check or reward. The fields that are not explained are those of a `FinishedEpisode`."""

    kind: str  # of the `Definition`
    name: str
    options: Json  # the value of the check's `with`
    state: Json
    before: Json
    doubt: str  # why `state` is not known, if it is not
    calls: list[JsonObject]
    answer: str
    questions: list[str]
    prompt: str


class Verdict(Struct, frozen=True):
    """What a check or a reward gave."""

    score: Annotated[float, Meta(ge=0, le=1)] | None  # a check's is 0 or 1; `None` if it read what is not known
    detail: str = ""
    sought: list[str] = []  # if it read the answer: the values that it may have looked for there


class Runner(Protocol):
    """A loaded `tools.py`. Making one raises `CodeError`. It is safe to share between threads."""

    @property
    def definitions(self) -> Sequence[Definition]: ...

    def run(self, request: Request) -> Result:
        """Raises `CodeError`."""

    def check(self, request: CheckRequest) -> Verdict:
        """Raises `CodeError`."""

"""Task checks and rewards in `tools.py`: their decorators, what they are given, and what they may return."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Final, NoReturn

from simlayer.code.api import decorator
from simlayer.code.drafts import draft_of
from simlayer.code.runner import CheckRequest, Verdict
from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import leaves

_FROM_THE_REPLY: Final = ("text", "reply", "is_error", "applied")


def check(name: Any) -> Any:
    """In `tools.py`, make `function(episode)` a check, which a task names as `{code: NAME}`.

    The function returns `True`, `False` or `(passed, detail)`. `episode` has the members of a `FinishedEpisode`, and
    `options`, the value of the check's `with`.

    Args:
        name: The check's name. Without brackets, the decorator takes the function's name.
    """
    return decorator("check", name)


def reward(name: Any, *, at_least: float = 1.0) -> Any:
    """In `tools.py`, make `function(episode)` a graded check. It returns a score from 0 to 1, or `(score, detail)`.

    Args:
        name: As for `check`.
        at_least: The score needed to pass.
    """
    if not 0 < at_least <= 1:
        raise ValueError(f"at_least must be above 0 and at most 1, not {at_least!r}")
    return decorator("reward", name, at_least=at_least)


class _Unknown(BaseException):
    """The function read something that the world does not know."""


class CheckedEpisode:
    """What a check or a reward is given. Changing it has no effect."""

    def __init__(self, request: CheckRequest) -> None:
        self._request, self.prompt, self.questions = request, request.prompt, list(request.questions)
        self.options, self.before = jsontext.copy(request.options), draft_of(request.before)
        self.calls = [_GuessedCall(call, self) if call["guessed"] else call for call in jsontext.copy(request.calls)]
        self.doubt = ""  # kept, since the function may catch `_Unknown`
        self.read_answer = False

    @property
    def answer(self) -> str:
        self.read_answer = True
        return self._request.answer

    @property
    def state(self) -> Json:
        return self.give_up(self._request.doubt) if self._request.doubt else draft_of(self._request.state)

    def give_up(self, doubt: str) -> NoReturn:
        self.doubt = doubt
        raise _Unknown


class _GuessedCall(dict[str, Any]):
    """A call whose reply the world only guessed. Each way to its values goes through `__getitem__`."""

    get, items, values, __eq__ = Mapping.get, Mapping.items, Mapping.values, Mapping.__eq__  # type: ignore[assignment]

    def __init__(self, call: JsonObject, episode: CheckedEpisode) -> None:
        super().__init__(call)
        self._episode = episode

    def __getitem__(self, key: str) -> Any:
        if key in _FROM_THE_REPLY:
            self._episode.give_up(f"the world could only guess the reply to {self['tool']}")
        return super().__getitem__(key)

    def __iter__(self) -> Any:  # with this, `dict(call)` and `call.copy()` do not read the values directly
        return super().__iter__()

    def __repr__(self) -> str:
        return repr(dict(self))


def verdict_of(function: Callable[[CheckedEpisode], Any], request: CheckRequest) -> Verdict:
    """Run a check or a reward. Raises what it raises, and `TypeError` if it returns anything else than it may."""
    episode = CheckedEpisode(request)
    returned: Any = None
    with suppress(_Unknown):
        returned = function(episode)
    if episode.doubt:
        return Verdict(None, episode.doubt)
    value: Any
    value, detail = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, "")
    if request.kind == "check":
        valid, expected = isinstance(value, bool), "True, False or (passed, detail)"
    else:
        valid, expected = isinstance(value, int | float) and 0 <= value <= 1, "a score from 0 to 1, or (score, detail)"
    if not valid or not isinstance(detail, str):
        raise TypeError(f"it must return {expected}, not {repr(returned)[:200]}")
    written = [*getattr(getattr(function, "__code__", None), "co_consts", ()), *(v for _, v in leaves(request.options))]
    sought = [str(each) for each in written if type(each) in (str, int, float)] if episode.read_answer else []
    return Verdict(float(value), detail, sought)

"""Worlds as the environments of TRL's `GRPOTrainer`."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, NamedTuple, get_args

from simlayer.adapters.voids import VoidCounter
from simlayer.adapters.world_set import Start, WorldSet
from simlayer.core import jsontext
from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress, silent
from simlayer.formats.functions import SYSTEM, as_function
from simlayer.runtime.rollout import OVER, Cause, Outcome, RewardConfig, Rollout, offered

_JUDGED_AT_ONCE = 32


class Played(NamedTuple):
    row: JsonObject
    faults: Any
    fired: bool
    outcome: Outcome


class TrlEnvFactory:
    """What a trainer needs to play these worlds: rows, environments for them, and the reward."""

    def __init__(
        self,
        library: WorldSet,
        conditions: Sequence[Any],
        terms: RewardConfig,
        voids: VoidCounter,
        system: str = SYSTEM,
    ) -> None:
        self.library, self.conditions, self.terms, self.voids = library, conditions, terms, voids
        self._system = system
        self.functions: dict[str, list[JsonObject]] = {}  # by environment; worlds with the same tools share one
        self._awaited = False

    def rows(self, starts: Iterable[Start], progress: Progress = silent) -> list[JsonObject]:
        """Each world is opened once for all of its rows."""
        listed, rows = list(starts), dict[int, JsonObject]()
        known: dict[tuple[str, bool, bool], str] = {}
        for done, (at, start) in enumerate(sorted(enumerate(listed), key=lambda pair: pair[1].world), 1):
            world = self.library.world(start.world)
            task = world.task(start.task)
            if (key := (start.world, task.spec.user is None, not task.rubric)) not in known:
                try:
                    tools = offered(world, task.id, self.conditions, self.terms)
                except InputError as error:
                    raise InputError(f"{start.world}: {error}") from None
                functions = jsontext.copy([as_function(name, tool) for name, tool in tools.items()])
                self.functions.setdefault(known.setdefault(key, jsontext.digest(functions)[:16]), functions)
                self._awaited |= world.model is not None
            opening = [{"role": "system", "content": self._system}] if self._system else []
            prompt = [*opening, {"role": "user", "content": task.prompt}]
            rows[at] = {"prompt": prompt, "environment": known[key], **start._asdict()}
            progress("reading tasks", done, len(listed))
        return [rows[at] for at in range(len(listed))]

    def factories(self) -> dict[str, Callable[[], "Environment"]]:
        """For the rows that have been made."""
        return {name: self._class_of(functions) for name, functions in self.functions.items()}

    def faults_of(self, row: JsonObject) -> Any:
        return self.conditions[0]

    def begin(self, row: JsonObject, faults: Any) -> Rollout:
        return Rollout.start(self.library.world(row["world"]), row["task"], row["seed"], faults, self.terms)

    def task_reward(
        self,
        completions: list[list[JsonObject]],
        completion_ids: list[list[int]],
        environments: list["Environment"],
        log_metric: Any,
        **_: Any,
    ) -> list[float | None]:
        """`None` makes TRL leave an episode out of its group's mean, and learn nothing from it."""
        from accelerate.utils import gather_object

        ends = log_metric.__self__.eos_token_ids  # only the trainer knows them, and a reward gets no other hold on it
        whole = [bool(ids) and ids[-1] in ends for ids in completion_ids]
        with ThreadPoolExecutor(_JUDGED_AT_ONCE if self.terms.judge else 1) as pool:
            played = list(pool.map(Environment._played, environments, completions, whole))
        self.heard(gather_object(played), log_metric)
        return [each.outcome.reward for each in played]

    def heard(self, episodes: list[Played], log_metric: Any) -> None:
        """Each process hears of all episodes, so that all of them decide alike."""
        outcomes = [each.outcome for each in episodes]
        causes = Counter(outcome.void for outcome in outcomes)
        for cause in get_args(Cause):
            log_metric(f"void/{cause}", causes[cause] / len(outcomes))
        log_metric("unknown", sum(outcome.unknown for outcome in outcomes) / len(outcomes))
        log_metric("passed", sum(outcome.passed for outcome in outcomes) / max(causes[None], 1))
        self.voids.add(outcomes)

    def _class_of(self, functions: list[JsonObject]) -> Any:
        """TRL finds tools by the class's public functions, and then takes the instance's attributes of those names."""
        members = {_slot(index): lambda self: None for index in range(len(functions))}
        kind = _AwaitedTool if self._awaited else _Tool
        return type("World", (Environment,), {**members, "_arena": self, "_functions": functions, "_kind": kind})


class Environment:
    """TRL reuses an instance, and would offer the policy any public method but `reset`."""

    _arena: ClassVar[TrlEnvFactory]
    _functions: ClassVar[list[JsonObject]]
    _kind: ClassVar[type["_Tool"]]

    def __init__(self) -> None:
        for index, function in enumerate(self._functions):
            setattr(self, _slot(index), self._kind(function, self))

    def reset(self, **row: Any) -> str:
        """What it returns is added to the prompt."""
        self._row, self._faults = row, self._arena.faults_of(row)
        self._rollout = self._arena.begin(row, self._faults)
        self._turn = asyncio.Lock()
        self._defect: Exception | None = None
        return self._rollout.initial_observation

    def _call(self, name: str, arguments: JsonObject) -> str:
        """TRL would show an exception to the policy as the tool's reply, so none gets out."""
        try:
            return self._rollout.call(name, arguments).text
        except SimlayerError:
            return OVER
        except Exception as error:
            self._defect = self._defect or error
            return OVER

    def _played(self, completion: list[JsonObject], whole: bool) -> Played:
        if self._defect is not None:
            raise self._defect
        last = completion[-1]
        answered = whole and last.get("role") == "assistant" and not last.get("tool_calls")
        outcome = self._rollout.finish((last.get("content") or "") if answered else None)
        return Played(self._row, self._faults, self._rollout.was_hit, outcome)


class _Tool(dict[str, Any]):
    """A function that is also its own JSON schema, which a chat template then gets unchanged.

    A schema made from a method's type hints would lose nested fields, limits, and names that Python does not allow.
    """

    def __init__(self, function: JsonObject, environment: Environment) -> None:
        super().__init__(function)
        self.__name__, self._environment = function["function"]["name"], environment

    def __call__(self, /, **arguments: Any) -> Any:
        return self._environment._call(self.__name__, arguments)


class _AwaitedTool(_Tool):
    """TRL runs the calls of a batch at once if they are coroutines, which it asks `inspect` to tell."""

    async def __call__(self, /, **arguments: Any) -> str:
        async with self._environment._turn:
            return await asyncio.to_thread(self._environment._call, self.__name__, arguments)

    __code__, __defaults__, __kwdefaults__ = __call__.__code__, None, None


def _slot(index: int) -> str:
    """TRL lists tools in the order of these names."""
    return f"tool_{index:05}"

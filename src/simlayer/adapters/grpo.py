"""Worlds as the environments of TRL's `GRPOTrainer`."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from simlayer.adapters.voids import VoidCounter
from simlayer.adapters.world_set import EpisodeStart, WorldSet
from simlayer.core import jsontext
from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress, silent
from simlayer.formats.functions import SYSTEM, as_function
from simlayer.runtime.rollout import OVER, Outcome, Rollout, RolloutConfig, functions_under

VOID_METRIC = "void/simulator"

_JUDGED_AT_ONCE = 32


class GradedEpisode(NamedTuple):
    """An episode's row, its faults, whether one fired, and how it went."""

    row: JsonObject
    faults: Any
    fired: bool
    outcome: Outcome


class TrlEnvFactory:
    """What TRL needs to train in these worlds: data rows, environments for them, and the reward function."""

    def __init__(
        self,
        worlds: WorldSet,
        conditions: Sequence[Any],
        rollout_config: RolloutConfig,
        voids: VoidCounter,
        system: str = SYSTEM,
    ) -> None:
        self.worlds, self.conditions, self.rollout_config, self.voids = worlds, conditions, rollout_config, voids
        self._system = system
        self.functions: dict[str, list[JsonObject]] = {}  # by environment; worlds with the same tools share one
        self._asks_model = False

    def rows(self, starts: Iterable[EpisodeStart], progress: Progress = silent) -> list[JsonObject]:
        """Return a data row for each start. Each world is opened once for all of its rows."""
        listed, rows = list(starts), dict[int, JsonObject]()
        known: dict[tuple[str, bool, bool], str] = {}
        for done, (at, start) in enumerate(sorted(enumerate(listed), key=lambda pair: pair[1].world), 1):
            world = self.worlds.world(start.world)
            task = world.task(start.task)
            if (key := (start.world, task.spec.user is None, not task.rubric)) not in known:
                try:
                    tools = functions_under(world, task.id, self.conditions, self.rollout_config)
                except InputError as error:
                    raise InputError(f"{start.world}: {error}") from None
                functions = jsontext.copy([as_function(name, tool) for name, tool in tools.items()])
                self.functions.setdefault(known.setdefault(key, jsontext.digest(functions)[:16]), functions)
                self._asks_model |= world.model is not None
            opening = [{"role": "system", "content": self._system}] if self._system else []
            prompt = [*opening, {"role": "user", "content": task.prompt}]
            rows[at] = {"prompt": prompt, "environment": known[key], **start._asdict()}
            progress("reading tasks", done, len(listed))
        return [rows[at] for at in range(len(listed))]

    def factories(self) -> dict[str, Callable[[], "TrlEnvironment"]]:
        """Return TRL's `environment_factory` for the rows that have been made."""
        return {name: self._make_class(functions) for name, functions in self.functions.items()}

    def faults_of(self, row: JsonObject) -> Any:
        return self.conditions[0]

    def begin(self, row: JsonObject, faults: Any) -> Rollout:
        return Rollout.start(self.worlds.world(row["world"]), row["task"], row["seed"], faults, self.rollout_config)

    def task_reward(
        self,
        completions: list[list[JsonObject]],
        completion_ids: list[list[int]],
        environments: list["TrlEnvironment"],
        log_metric: Any,
        **_: Any,
    ) -> list[float | None]:
        """The reward function. `None` makes TRL leave an episode out of its group's mean, and learn nothing from it."""
        from accelerate.utils import gather_object

        # TRL does not tell a reward function which answers were cut off, nor which tokens end one. The trainer knows,
        # and `log_metric` is one of its methods. A callback could ask it, but would take `callbacks=` from the user.
        end_tokens = log_metric.__self__.eos_token_ids
        whole = [bool(ids) and ids[-1] in end_tokens for ids in completion_ids]
        with ThreadPoolExecutor(_JUDGED_AT_ONCE if self.rollout_config.judge else 1) as pool:
            finished = list(pool.map(_Episode.finish, [each.episode for each in environments], completions, whole))
        self.log_episodes(gather_object(finished), log_metric)
        return [each.outcome.reward for each in finished]

    def log_episodes(self, episodes: list[GradedEpisode], log_metric: Any) -> None:
        """Each process gets the episodes of all, so that all of them decide alike whether to stop."""
        outcomes = [each.outcome for each in episodes]
        void = sum(outcome.void for outcome in outcomes)
        log_metric(VOID_METRIC, void / len(outcomes))
        log_metric("unknown", sum(outcome.unknown for outcome in outcomes) / len(outcomes))
        log_metric("passed", sum(outcome.passed for outcome in outcomes) / max(len(outcomes) - void, 1))
        self.voids.add(outcomes)

    def _make_class(self, functions: list[JsonObject]) -> Any:
        """TRL finds tools by the class's public functions, and then takes the instance's attributes of those names."""
        slots = {f"tool_{index:05}": function for index, function in enumerate(functions)}  # TRL sorts by these names
        environment_class = type("World", (TrlEnvironment,), dict.fromkeys(slots, lambda self: None))
        return partial(environment_class, self, slots, _AsyncTool if self._asks_model else _Tool)


class TrlEnvironment:
    """TRL reuses an instance, and would offer the policy any public method but `reset`."""

    def __init__(self, factory: TrlEnvFactory, slots: dict[str, JsonObject], tool_class: type["_Tool"]) -> None:
        self._factory = factory
        for slot, function in slots.items():
            setattr(self, slot, tool_class(function, self))

    def reset(self, **row: Any) -> str:
        """Start the row's episode, and return what TRL is to add to the prompt."""
        faults = self._factory.faults_of(row)
        rollout = self._factory.begin(row, faults)
        self.episode = _Episode(row, faults, rollout)
        return rollout.prompt.removeprefix(rollout.task.prompt)


class _Episode:
    def __init__(self, row: JsonObject, faults: Any, rollout: Rollout) -> None:
        self._row, self._faults, self._rollout = row, faults, rollout
        self._bug: Exception | None = None
        self.turn = asyncio.Lock()

    def call(self, name: str, arguments: JsonObject) -> str:
        """TRL would show an exception to the policy as the tool's reply, so `finish` raises it instead."""
        try:
            return self._rollout.call(name, arguments).text
        except SimlayerError:
            return OVER
        except Exception as error:
            self._bug = self._bug or error
            return OVER

    def finish(self, completion: list[JsonObject], whole: bool) -> GradedEpisode:
        if self._bug is not None:
            raise self._bug
        last = completion[-1]
        answered = whole and last.get("role") == "assistant" and not last.get("tool_calls")
        outcome = self._rollout.finish((last.get("content") or "") if answered else None)
        return GradedEpisode(self._row, self._faults, self._rollout.met_fault, outcome)


class _Tool(dict[str, Any]):
    """A function that is also its own JSON schema, which a chat template then gets unchanged.

    A schema made from a method's type hints would lose nested fields, limits, and names that Python does not allow.
    """

    def __init__(self, function: JsonObject, environment: TrlEnvironment) -> None:
        super().__init__(function)
        self.__name__, self._environment = function["function"]["name"], environment

    def __call__(self, /, **arguments: Any) -> Any:
        return self._environment.episode.call(self.__name__, arguments)


class _AsyncTool(_Tool):
    """TRL runs the calls of a batch at once if `inspect.iscoroutinefunction` holds for its tools.

    Before Python 3.12's `markcoroutinefunction`, an object passes that test only with a coroutine's `__code__`.
    """

    async def __call__(self, /, **arguments: Any) -> str:
        async with self._environment.episode.turn:
            return await asyncio.to_thread(self._environment.episode.call, self.__name__, arguments)

    __code__, __defaults__, __kwdefaults__ = __call__.__code__, None, None

"""Each page: a template's name, and what it shows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
from starlette.exceptions import HTTPException

from simlayer.core.errors import InputError
from simlayer.core.progress import Progress
from simlayer.core.records import Action
from simlayer.fidelity.score.report import Score
from simlayer.fidelity.shadow.report import Tally
from simlayer.report.rendering import display_text
from simlayer.runtime.replay import Mode
from simlayer.storage.document import to_yaml
from simlayer.viewer import charts, reading
from simlayer.viewer.background import Jobs
from simlayer.viewer.finding import Item
from simlayer.viewer.reading import Seen
from simlayer.viewer.replaying import PAGE, Support, misses_of, support_of
from simlayer.world.explanation import is_schema_error

T = TypeVar("T")

Page = tuple[str, dict[str, Any]]  # one with a `job` is not finished
Query = Mapping[str, str]


class Pages:
    def __init__(self, items: Sequence[Item]) -> None:
        self.items, self._jobs = items, Jobs()
        self._worlds = {number: item for number, item in enumerate(items) if item.kind == "world"}
        self._logs = {number: item for number, item in enumerate(items) if item.kind == "episodes"}

    def index(self, query: Query) -> Page:
        return "index", {}

    def item(self, query: Query, number: int) -> Page:
        item = at(self.items, number)
        if item.kind == "episodes":
            return self._log(query, Seen.of(item))
        if item.kind == "world":
            world = reading.world_of(Seen.of(item))
            tasks = _paged(list(world.tasks.values()), query)
            return "world", {"world": world, "recordings": self._recordings(item)} | tasks
        if item.kind == "score":
            return self._scored(reading.result_of(item, Score), None)
        if item.kind == "shadow":
            report = Tally.of_log(item.path).report()
            return "shadow", {"report": report, "charts": charts.of_shadow(report)}
        if item.kind == "test":
            tested = reading.report_of(item)
            runs = _paged([each for each in enumerate(tested.runs) if each[1].status != "passed"], query)
            return "test", {"report": tested, "charts": charts.of_test(tested)} | runs
        return "training", {"curves": list(charts.curves(item.path)), "charts": charts.of_training(item.path)}

    def episode(self, query: Query, number: int, place: int) -> Page | str:
        """An episode of a log, or a run of a test."""
        log = reading.log_of(seen := Seen.of(at(self.items, number, "episodes", "test")))
        episode = at(log.episodes, place)
        if query.get("step"):
            return _step_address(number, place, max(min(_number(query, "step"), len(episode.steps)), 1), query)
        paged, world = _paged(episode.steps, query), self._world_beside(query, seen)
        mode: Mode = "free-run" if log.runs or query.get("mode") == "free-run" else "next-step"
        predictions: Sequence[Any] = [None] * PAGE
        if world is not None:
            predictions = reading.replay_of(Seen.of(self.items[world]), seen, place, mode).page(paged["first"])
        return "episode", paged | {
            "episode": episode,
            "run": log.runs[place] if log.runs else None,
            "place": place,
            "count": len(log.episodes),
            "predictions": predictions,
            "mode": mode,
            "world": world,
            "worlds": self._worlds,
            "source_of": partial(self._source_of, world),
        }

    def miss(self, query: Query, number: int) -> str:
        """The step that a result names by its episode's id. The log that was scored, or shadowed, is tried first."""
        own, name, wanted = at(self.items, number).path, query.get("episode"), _number(query, "step")
        for log, item in sorted(self._logs.items(), key=lambda each: each[1].path not in (own, own.with_suffix(""))):
            with suppress(InputError):  # a broken log says so on its own page
                for place, episode in enumerate(reading.log_of(Seen.of(item)).episodes):
                    if display_text(episode.id) == name and wanted <= len(episode.steps):
                        return _step_address(log, place, max(wanted, 1), query)
        raise InputError(f"no log here has that step of the episode {name!r}; give `simlayer view` its log too")

    def fidelity(self, query: Query, number: int, place: int) -> Page:
        log, world = Seen.of(at(self.items, number, "episodes")), Seen.of(at(self.items, place, "world"))
        job = self._jobs.get(("fidelity", number, place), (world, log), partial(reading.fidelity_of, world, log))
        if (score := job.result()) is None:
            return "working", {"job": job, "doing": "Working out the world's fidelity"}
        name, shown = self._scored(score, place)
        return name, shown | {"most": reading.SCORED}

    def rule(self, query: Query, number: int, place: int) -> Page:
        """Beside the steps that it applies to, in the log that is asked for or else in the world's recordings."""
        seen = Seen.of(item := at(self.items, number, "world"))
        rule = at((world := reading.world_of(seen)).spec.rules, place)
        chosen = _choice(query, "log", self._logs) if "log" in query else self._recordings(item)
        log = None if chosen is None else Seen.of(self.items[chosen])

        def work(progress: Progress) -> dict[int, list[Support]]:
            return support_of(world, reading.log_of(log).episodes if log else (), progress)

        job = self._jobs.get(("rules", number, chosen), (seen, log), work)
        if (found := job.result()) is None:
            return "working", {"job": job, "doing": "Finding the steps that the rule applies to"}
        return "rule", _paged(support := found.get(place, []), query) | {
            "rule": rule,
            "place": place,
            "text": to_yaml(msgspec.to_builtins(rule)),
            "matches": sum(each.prediction.matches for each in support),
            "log": chosen,
            "logs": self._logs,
        }

    def code(self, query: Query, number: int) -> Page:
        if (code := reading.code_of(Seen.of(at(self.items, number, "world")))) is None:
            raise HTTPException(404)
        return "code", {"lines": code.lines}

    def _log(self, query: Query, seen: Seen) -> Page:
        log, world = reading.log_of(seen), self._world_beside(query, seen)
        shown: dict[str, Any] = {"log": log, "world": world, "worlds": self._worlds, "misses": {}, "job": None}
        if wanted := query.get("q", "").strip():
            return "episodes", shown | {"wanted": wanted} | _paged(reading.hits_in(seen, wanted), query)
        shown |= {"wanted": ""} | _paged(range(len(log.episodes)), query)
        if world is not None:
            beside, first = Seen.of(self.items[world]), shown["first"]
            work = partial(misses_of, reading.world_of(beside), log.episodes, first)
            job = self._jobs.get(("misses", seen.item, world, first), (beside, seen), work)
            try:
                shown |= {"job": job} if (misses := job.result()) is None else {"misses": misses}
            except InputError as error:  # the episodes can be read all the same
                shown["problem"] = str(error)
        return "episodes", shown

    def _scored(self, score: Score, world: int | None) -> Page:
        shown = {"score": score, "charts": charts.of_score(score), "world": world}
        return "score", shown | {"source_of": partial(self._source_of, world)}

    def _source_of(self, world: int | None, tool: str, arguments: Any, source: str) -> str:
        """What to call a stored reply's source."""
        known = None if world is None or source != "rule" else reading.world_of(Seen.of(self.items[world]))
        return "schema" if known and is_schema_error(known, Action(tool, arguments), source) else source

    def _world_beside(self, query: Query, log: Seen) -> int | None:
        """The world that predicts: the one asked for, the log's or test's own, or the only one if it fits."""
        if "world" in query:
            return _choice(query, "world", self._worlds)
        if log.item.kind == "test":
            return self._tested_world(log.item)
        own = [number for number, item in self._worlds.items() if log.item.world == item.path]
        if own or len(self._worlds) != 1:
            return next(iter(own), None)
        [(number, only)] = self._worlds.items()
        domains = {episode.domain for episode in reading.log_of(log).episodes[:1]}
        return number if reading.world_of(Seen.of(only)).domain in domains else None

    def _tested_world(self, test: Item) -> int | None:
        """Only the same version of the world can say why it answered as it did."""
        digest = reading.report_of(test).world_digest
        for number, item in self._worlds.items():
            with suppress(InputError):
                if reading.world_of(Seen.of(item)).digest == digest:
                    return number
        return None

    def _recordings(self, world: Item) -> int | None:
        return next((number for number, item in self._logs.items() if item.world == world.path), None)


def at(listed: Sequence[T], place: int, *kinds: str) -> T:
    if place >= len(listed) or (kinds and getattr(listed[place], "kind", None) not in kinds):
        raise HTTPException(404)
    return listed[place]


def _step_address(log: int, episode: int, step: int, query: Query) -> str:
    kept = {name: query[name] for name in ("world", "mode") if name in query}
    return f"/{log}/episodes/{episode}?{urlencode(kept | {'from': step})}#step-{step}"


def _choice(query: Query, name: str, choices: Mapping[int, Item]) -> int | None:
    return next((number for number in choices if str(number) == query[name]), None)


def _number(query: Query, name: str) -> int:
    asked = query.get(name, "").strip()
    return int(asked) if asked.isdecimal() and len(asked) < 20 else 0


def _paged(rows: Sequence[Any], query: Query) -> dict[str, Any]:
    """The page that holds the row `from`, counted from 1."""
    first = max(min(_number(query, "from") - 1, len(rows) - 1), 0) // PAGE * PAGE
    return {"rows": rows[first : first + PAGE], "first": first, "total": len(rows), "size": PAGE}

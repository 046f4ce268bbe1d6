"""Each page: a template's name, and what it shows."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from starlette.exceptions import HTTPException

from simlayer.fidelity.score.report import Score
from simlayer.fidelity.shadow.report import Tally
from simlayer.storage.document import to_yaml
from simlayer.viewer import charts, reading
from simlayer.viewer.finding import Item
from simlayer.viewer.reading import Seen
from simlayer.viewer.replaying import PAGE

T = TypeVar("T")

Page = tuple[str, dict[str, Any]]
Query = Mapping[str, str]


class Pages:
    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self._worlds = {number: item for number, item in enumerate(items) if item.kind == "world"}

    def index(self, query: Query) -> Page:
        return "index", {}

    def item(self, query: Query, number: int) -> Page:
        item = at(self.items, number)
        if item.kind == "episodes":
            return self._log(query, item)
        if item.kind == "world":
            world = reading.world_of(Seen.of(item))
            return "world", {
                "world": world,
                "recordings": self._recordings(item),
                **_paged(list(world.tasks.values()), query),
            }
        if item.kind == "score":
            return _scored(reading.result_of(item, Score))
        if item.kind == "shadow":
            report = Tally.of_log(item.path).report()
            return "shadow", {"report": report, "charts": charts.of_shadow(report)}
        if item.kind == "test":
            tested = reading.report_of(item)
            return "test", {"report": tested, "charts": charts.of_test(tested)}
        return "training", {"curves": list(charts.curves(item.path)), "charts": charts.of_training(item.path)}

    def episode(self, query: Query, number: int, place: int) -> Page:
        log = Seen.of(at(self.items, number, "episodes"))
        episodes = reading.log_of(log).episodes
        episode = at(episodes, place)
        paged, beside = _paged(episode.steps, query), self._beside(query, log.item, episode.domain)
        predictions: Sequence[Any] = [None] * PAGE
        if (world := beside["world"]) is not None:
            predictions = reading.replay_of(Seen.of(self.items[world]), log, place).page(paged["first"])
        shown = {"episode": episode, "place": place, "count": len(episodes), "predictions": predictions}
        return "episode", shown | paged | beside

    def fidelity(self, query: Query, number: int, place: int) -> Page:
        log, world = Seen.of(at(self.items, number, "episodes")), Seen.of(at(self.items, place, "world"))
        name, shown = _scored(reading.fidelity_of(world, log))
        return name, shown | {"most": reading.SCORED, "scored": world.item}

    def rule(self, query: Query, number: int, place: int) -> Page:
        seen = Seen.of(item := at(self.items, number, "world"))
        world, support = reading.world_of(seen), reading.rule_support(seen).get(place, [])
        rule = at(world.spec.rules, place)
        return "rule", _paged(sorted(support, key=lambda each: each.match), query) | {
            "rule": rule,
            "place": place,
            "text": to_yaml(msgspec.to_builtins(rule)),
            "matches": sum(each.match for each in support),
            "episodes": world.recordings.episodes,
            "recordings": self._recordings(item),
        }

    def _log(self, query: Query, item: Item) -> Page:
        log = reading.log_of(seen := Seen.of(item))
        rows = reading.matches(seen, query["q"]) if query.get("q") else range(len(log.episodes))
        domain = log.episodes[0].domain if log.episodes else ""
        return "episodes", {"log": log} | _paged(rows, query) | self._beside(query, item, domain)

    def _beside(self, query: Query, log: Item, domain: str) -> dict[str, Any]:
        """The world that predicts: the one asked for, the log's own, or the only one if it is of that domain."""
        if "world" in query:
            chosen = next((number for number in self._worlds if str(number) == query["world"]), None)
        else:
            own = [number for number, item in self._worlds.items() if log.world == item.path]
            only = [] if own or len(self._worlds) != 1 else list(self._worlds)
            chosen = next(
                iter(own or [n for n in only if reading.world_of(Seen.of(self.items[n])).domain == domain]), None
            )
        return {"world": chosen, "worlds": self._worlds}

    def _recordings(self, world: Item) -> int | None:
        return next((number for number, item in enumerate(self.items) if item.world == world.path), None)


def at(listed: Sequence[T], place: int, kind: str | None = None) -> T:
    if place >= len(listed) or (kind and getattr(listed[place], "kind", None) != kind):
        raise HTTPException(404)
    return listed[place]


def _scored(score: Score) -> Page:
    return "score", {"score": score, "charts": charts.of_score(score)}


def _paged(rows: Sequence[Any], query: Query) -> dict[str, Any]:
    """The page that holds the row `from`, counted from 1."""
    asked = query.get("from", "")
    wanted = int(asked) - 1 if asked.isdecimal() and len(asked) < 20 else 0
    first = max(min(wanted, len(rows) - 1), 0) // PAGE * PAGE
    return {"rows": rows[first : first + PAGE], "first": first, "total": len(rows), "size": PAGE}

"""Finding the tools that take SQL or describe its tables, and backing them with `sql()`."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress
from simlayer.core.records import Episode, Step
from simlayer.core.state import EMPTY, freeze
from simlayer.faults.injector import SECONDS_PER_CALL
from simlayer.learn.search.synthesis.source import compile_source
from simlayer.learn.sources import field
from simlayer.learn.sql.replies import FAILS, Sample, count_reproduced, refusal_rules, reply_rules
from simlayer.rules.expression import MISMATCH, Scope
from simlayer.rules.spec import ChangeSpec, Evidence, RuleSpec
from simlayer.runtime.world import World
from simlayer.world.dependence import words
from simlayer.world.spec import Behavior
from simlayer.world.toolbox import ToolEntry

log = logging.getLogger(__name__)

_MOST_STEPS = 1500
_FEWEST_RIGHT = 0.5
_SQL = re.compile(
    r"""(?:\s|--[^\n]*+|/\*.*?\*/)*+(?:select\s.*?\bfrom\s|select\s+[\d'(]|select\s+\w+\(|with\s.*?\bas\s*\(|pragma\s
    |(?:insert|replace)\s+(?:or\s+\w+\s+)?into\s|update\s.*?\sset\s|delete\s+from\s|explain\s+(?:query|select)\s
    |(?:create|drop|alter)\s+(?:\w+\s+)?(?:table|index|view|trigger)\s)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_PARAMETER_NAMES = {"params", "parameters", "args", "arguments", "values", "bindings", "binds"}
_SCHEMA_WORDS = {"table", "tables", "schema", "column", "columns", "ddl"}
_OPTIONS = ("", ", foreign_keys=true", ", script=true", ", script=true, foreign_keys=true")
_CATALOG_QUERIES = [
    f"SELECT {column} FROM sqlite_master WHERE {kinds}{own}{order}"
    for column in ("name", "sql")
    for kinds in ("type = 'table'", "type IN ('table', 'view')", "sql NOT NULL")
    for own in ("", " AND name NOT LIKE 'sqlite_%'")
    for order in ("", " ORDER BY name")
]


class SqlTools(Struct):
    """The rules for the tools that SQLite backs."""

    rules: list[RuleSpec] = []
    keys: list[str] = []  # of the state: a database for each server

    @property
    def tools(self) -> set[str]:
        return {rule.tool for rule in self.rules}

    def correct(self, behavior: dict[str, Behavior]) -> None:
        """Any write may change any query's answer, however the recordings happened to fall."""
        for tool in self.tools & behavior.keys():
            stated = {writer: how for writer, how in behavior[tool].depends_on.items() if writer not in self.tools}
            behavior[tool] = replace(behavior[tool], stateless=False, depends_on=stated)
            if behavior[tool] == Behavior():
                del behavior[tool]


class _Visit(Struct):
    """A recorded call, with the variables that a rule would have seen."""

    step: Step
    scope: Scope
    sample: Sample | None = None


def learn_sql(world: World, episodes: Sequence[Episode], dump: JsonObject | None, progress: Progress) -> SqlTools:
    """Write rules for the tools that take SQL. `dump` is the database at the start of an episode that has no state."""
    servers: dict[str | None, dict[str, str]] = defaultdict(dict)
    for tool in world.toolbox.entries.values():
        if (name := _query_argument(world.recordings.by_tool.get(tool.id, ()))) is not None:
            servers[tool.server][tool.id] = name
    found = SqlTools()
    for done, (server, arguments) in enumerate(servers.items()):
        progress("learning SQL tools", done, len(servers))
        key = f"{server}_database" if server and len(servers) > 1 else "database"
        if rules := list(_Server(world, episodes, server, arguments, key, dump).rules()):
            found.rules += _with_borrowed_wording(rules)
            found.keys.append(key)
    return found


def _with_borrowed_wording(rules: list[RuleSpec]) -> list[RuleSpec]:
    """A tool that never met an error most likely words one as the server's other tools do."""
    known = next((rule for rule in rules if rule.when == FAILS and not rule.partial), None)
    return [
        replace(known, tool=rule.tool, let=rule.let, learned=rule.learned, partial=True)
        if known is not None and rule.partial
        else rule
        for rule in rules
    ]


def _query_argument(steps: Sequence[Step]) -> str | None:
    """The name of the argument that holds SQL in most of the calls, if there is one."""
    steps = steps[:200]
    for name in dict.fromkeys(name for step in steps for name in step.arguments):
        texts = [text for step in steps if isinstance(text := step.arguments.get(name), str)]
        if 2 * sum(bool(_SQL.match(text[:2000])) for text in texts) > len(steps):
            return name
    return None


class _Server:
    """The tools that share one database. `arguments` names the argument that holds the SQL, by tool."""

    def __init__(
        self,
        world: World,
        episodes: Sequence[Episode],
        server: str | None,
        arguments: dict[str, str],
        key: str,
        dump: JsonObject | None,
    ) -> None:
        self.world, self.episodes, self.server, self.arguments = world, episodes, server, arguments
        self.key, self.place = key, field("state", key)
        self.start = freeze(world.state.get(key, EMPTY) if dump is None else dump)

    def rules(self) -> Iterator[RuleSpec]:
        calls, visits = self._likeliest_run()
        backed = False
        for tool, call in calls.items():
            samples = [visit.sample for visit in visits[tool] if visit.sample]
            refusals, rest = refusal_rules(samples, self.arguments[tool])
            replies = reply_rules(rest)
            if not _fits(replies, rest):
                _warn(tool, rest)
                continue
            backed = True
            writes = any(sample.wrote for sample in rest) or (tool in self.world.dependencies.writers and not refusals)
            change = [ChangeSpec(set=self.place, value="${result.database}")] if writes else []
            for rule in replies:
                rule.let, rule.change = {"result": f"${{{call}}}"}, [] if rule.when == FAILS else change
            yield from (_assign_to_tool(rule, tool) for rule in (*refusals, *replies))
        for entry in self.world.toolbox.entries.values() if backed else ():
            if entry.id not in calls and visits.get(entry.id) and not _SCHEMA_WORDS.isdisjoint(words(entry.name)):
                yield from (_assign_to_tool(rule, entry.id) for rule in self._catalog_rules(visits[entry.id]))

    def _likeliest_run(self) -> tuple[dict[str, str], dict[str, list[_Visit]]]:
        """Each tool's call of `sql`, with the options under which SQLite most often fails when the server did."""
        runs = []
        for options in _OPTIONS:
            calls = {tool: self._call(self.world.toolbox.entries[tool], options) for tool in self.arguments}
            visits = self._run(calls)
            samples = [visit.sample for found in visits.values() for visit in found if visit.sample]
            runs.append((sum(bool(s.result["error"]) != s.was_refused for s in samples), calls, visits))
            if not runs[-1][0]:
                break
        return min(runs, key=lambda run: run[0])[1:]

    def _call(self, tool: ToolEntry, options: str) -> str:
        given = (item for step in self.world.recordings.by_tool[tool.id] for item in step.arguments.items())
        names = (name for name, value in given if name.lower() in _PARAMETER_NAMES and isinstance(value, list | dict))
        params = "" if (name := next(names, None)) is None else f", get(args, {name!r})"
        return f"sql({self.place}, {field('args', self.arguments[tool.id])}{params}, now=now, noise=noise{options})"

    def _run(self, calls: dict[str, str]) -> dict[str, list[_Visit]]:
        """Replay the episodes' SQL, leaving out what the server refused."""
        visits: dict[str, list[_Visit]] = defaultdict(list)
        for episode in self.episodes:
            if sum(map(len, visits.values())) > _MOST_STEPS:
                break
            database = freeze((episode.state or {}).get(self.key, self.start))
            for number, step in enumerate(episode.steps):
                tool = self.world.toolbox.find(step.tool, step.server)
                if tool is None or tool.server != self.server or not step.took_place:
                    continue
                if step.reply.failed and tool.inputs.problem(step.arguments):
                    continue
                args, now = tool.with_defaults(step.performed.arguments), self.world.epoch + number * SECONDS_PER_CALL
                visit = _Visit(step, {"args": args, "state": {self.key: database}, "now": now, "noise": f"0 {number}"})
                if tool.id in calls and (ran := _sample(calls[tool.id], visit)):
                    visit.sample, after = ran
                    if step.fault is not None or not visit.sample.was_refused:
                        visit.sample.wrote, database = after is not database, after
                if step.is_truth:
                    visits[tool.id].append(visit)
        return visits

    def _catalog_rules(self, visits: Sequence[_Visit]) -> list[RuleSpec]:
        """Rules for a tool that lists or describes tables, from whichever query accounts best for its replies."""
        queries = [repr(query) for query in _CATALOG_QUERIES]
        if names := [name for name, value in visits[0].scope["args"].items() if isinstance(value, str)]:
            table = field("args", next((name for name in names if "table" in name.lower()), names[0]))
            queries[:0] = [
                f"'PRAGMA table_info(' + {table} + ')'",
                f"'SELECT * FROM pragma_table_info(?)', [{table}]",
                f"'SELECT sql FROM sqlite_master WHERE name = ?', [{table}]",
                f"'SELECT count(*) AS count FROM ' + sql_name({table})",
            ]
        best: tuple[int, list[RuleSpec]] = 0, []
        seen: list[object] = []
        for query in queries:
            call = f"sql({self.place}, {query})"
            samples = [ran[0] for visit in visits[:60] if (ran := _sample(call, visit))]
            if (results := [sample.result for sample in samples]) in seen or not _shows_rows(samples):
                continue
            seen.append(results)
            rules = reply_rules(samples)
            if _fits(rules, samples) and (hits := _hits(rules, samples)) > best[0]:
                best = hits, [replace(rule, let={"result": f"${{{call}}}"}) for rule in rules]
            if best[0] == len(samples):
                break
        return best[1]


def _sample(call: str, visit: _Visit) -> tuple[Sample, JsonObject] | None:
    """The sample, and the database after it."""
    try:
        result = dict(compile_source(call)(visit.scope))
    except MISMATCH:
        return None
    database = result.pop("database")
    return Sample(visit.step, visit.scope["args"], result), database


def _shows_rows(samples: Sequence[Sample]) -> bool:
    """A quick test, before any search: the replies hold something of the first row."""
    firsts = [(s.result["values"][0], s.step.observation) for s in samples if s.result["values"]]
    return 2 * sum(any(str(cell)[:12] in text for cell in row) for row, text in firsts) > len(firsts)


def _hits(rules: Sequence[RuleSpec], samples: Sequence[Sample]) -> int:
    hits, rest = 0, list(samples)
    for rule in rules:
        taken = [s for s in rest if rule.when is None or compile_source(rule.when)({"result": s.result})]
        hits += count_reproduced(rule, taken)
        rest = [sample for sample in rest if sample not in taken]
    return hits


def _fits(rules: Sequence[RuleSpec], samples: Sequence[Sample]) -> bool:
    accepted = [sample for sample in samples if not sample.was_refused]
    return bool(rules) and _hits(rules, accepted) >= _FEWEST_RIGHT * len(accepted)


def _assign_to_tool(rule: RuleSpec, tool: str) -> RuleSpec:
    """The rule as a learned one of `tool`. Measuring fills in the evidence, and can only lower the confidence."""
    return replace(rule, tool=tool, learned=Evidence(support=0, accuracy=0, confidence=0.3 if rule.partial else 1))


def _warn(tool: str, samples: Sequence[Sample]) -> None:
    errors = [sample.result["error"] for sample in samples if sample.result["error"] and not sample.was_refused]
    cause = f" ({errors[0]})" if errors else ""
    log.warning(
        "%s takes SQL, but SQLite does not reproduce its replies%s; give the database as it was before each episode "
        "(--sql DUMP)",
        tool,
        cause,
    )

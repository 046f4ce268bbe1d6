"""`explore`: episodes from a server, a real environment or a world, which is started afresh for each."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.progress import Progress, silent
from simlayer.core.records import tool_id
from simlayer.domains.mcp.environment import McpServer
from simlayer.exploration.explorer import Explorer, is_read_only
from simlayer.exploration.origin import Origin, run_reset
from simlayer.exploration.values import parse_values
from simlayer.storage.episode_log import EpisodeLog
from simlayer.storage.files import PathLike
from simlayer.storage.recording import record
from simlayer.workers.pools import in_order, open_pool

log = logging.getLogger(__name__)


class ToolCoverage(Struct):
    name: str
    allowed: bool
    calls: int = 0
    succeeded: int = 0


class Exploration(Struct):
    episodes: list[str]
    steps: int
    tools: list[ToolCoverage]


class _Plan(Struct, frozen=True, kw_only=True):
    """All that decides an episode, but its number."""

    origin: Origin
    steps: int
    seed: int
    allow: Sequence[str]
    skip: Sequence[str]
    values: dict[str, list[Json]]
    redact: Sequence[str]
    hints: list[str]


class _Explored(Struct):
    id: str
    tools: list[ToolCoverage]
    may_last: bool  # whether it wrote to a server, which may keep that


def collect(
    origin: Origin,
    output: PathLike,
    *,
    episodes: int = 1,
    steps: int = 100,
    seed: int = 0,
    allow: Sequence[str] = (),
    skip: Sequence[str] = (),
    values: Sequence[str] = (),
    reset: str | None = None,
    redact: Sequence[str] = (),
    jobs: int | None = None,
    ray: str | None = None,
    progress: Progress = silent,
) -> Exploration:
    """`values` are `NAME=VALUE`. `reset` is a shell command that runs before each episode.

    With several `jobs`, or on the cluster `ray`, the file gets the same episodes in the same order.
    """
    plan = _Plan(
        origin=origin,
        steps=steps,
        seed=seed,
        allow=allow,
        skip=skip,
        values=parse_values(values),
        redact=redact,
        hints=origin.folders,
    )
    if ray is None and (jobs or 1) == 1:
        explored = _explore_in_turn(plan, output, episodes, reset, progress)
    elif reset:
        raise InputError("--reset needs the episodes to take turns, so it does not go with --jobs or --ray")
    else:
        explored = _explore_in_parallel(plan, output, episodes, jobs, ray, progress)
    names, coverage = list[str](), dict[str, ToolCoverage]()
    for each in explored:
        names.append(each.id)
        if len(names) == 2 and each.may_last and not reset:
            log.warning("if the server keeps its state on disk, pass --reset, so that all episodes start alike")
        for tool in each.tools:
            total = coverage.setdefault(tool.name, ToolCoverage(tool.name, tool.allowed))
            total.calls, total.succeeded = total.calls + tool.calls, total.succeeded + tool.succeeded
    return Exploration(names, episodes * steps, list(coverage.values()))


def _explore_in_turn(
    plan: _Plan, output: PathLike, count: int, reset: str | None, progress: Progress
) -> Iterator[_Explored]:
    def report(before: int, what: str, done: int, _: int) -> None:
        progress(what, before + done, count * plan.steps)

    for number in range(count):
        run_reset(reset)
        yield _explore(plan, number, output, partial(report, number * plan.steps))


def _explore_in_parallel(
    plan: _Plan, output: PathLike, count: int, jobs: int | None, ray: str | None, progress: Progress
) -> Iterator[_Explored]:
    with closing(EpisodeLog(output)) as file, closing(open_pool(jobs, ray)) as pool:
        for done, (explored, lines) in enumerate(in_order(pool, partial(_as_lines, plan), range(count)), 1):
            file.append_lines(lines)
            progress("exploring", done, count)
            yield explored


def _as_lines(plan: _Plan, number: int) -> tuple[_Explored, bytes]:
    with TemporaryDirectory(prefix="simlayer-") as folder:
        return _explore(plan, number, path := Path(folder, "episode.jsonl"), silent), path.read_bytes()


def _explore(plan: _Plan, number: int, output: PathLike, progress: Progress) -> _Explored:
    with (
        closing(plan.origin.start(plan.seed * 100_003 + number)) as real,
        record(real, output, redact=plan.redact) as recorded,
    ):
        explorer = Explorer(
            recorded,
            seed=f"{plan.seed}/{number}",
            allow=plan.allow,
            skip=plan.skip,
            values=plan.values,
            hints=plan.hints,
        )
        is_server = isinstance(recorded.unwrapped, McpServer)
        coverage = {name: ToolCoverage(name, name in explorer.tools) for name in map(tool_id, real.tools)}

        def after_step(what: str, done: int, total: int) -> None:
            recorded.raise_if_incomplete()  # further calls would have their cost, and nothing to show for it
            progress(what, done, total)

        episode = explorer.run(plan.steps, after_step)
    for step in episode.steps:
        coverage[step.action.tool_id].calls += 1
        coverage[step.action.tool_id].succeeded += not step.reply.failed
    return _Explored(
        recorded.id, list(coverage.values()), is_server and not all(map(is_read_only, explorer.tools.values()))
    )

"""`invent variants`: from a world, or from tool lists, to folders of tasks."""

import logging
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.phrasing import counted
from simlayer.core.progress import Progress, silent
from simlayer.core.records import tool_id
from simlayer.core.redaction import default_redactor
from simlayer.domains.starter import StarterOptions
from simlayer.domains.swe.starter import starter
from simlayer.formats.tool_lists import as_tool, read_tools
from simlayer.invent.variants.authoring import write_scenarios
from simlayer.invent.variants.batches import Workers
from simlayer.invent.variants.bugs import BugPlanter, likely_test_commands, without_history
from simlayer.invent.variants.playing import WorldPlayer
from simlayer.invent.variants.rewording import reword_prompts
from simlayer.invent.variants.scenarios import Scenario, scenarios_of
from simlayer.invent.variants.sets import PARTS, SetSummary, VariantOptions, vary, write_sets
from simlayer.invent.variants.source import read_source
from simlayer.models.chat import ChatModel
from simlayer.runtime.world import World
from simlayer.storage.document import SpecError, describe
from simlayer.storage.files import PathLike, draft_folder, move_over, read_json, refuse_overwrite
from simlayer.storage.locks import exclusive
from simlayer.workers.pools import cores, open_pool
from simlayer.world.folder import SPEC, Contents, check_destination
from simlayer.world.spec import FORMAT, WorldSpec
from simlayer.world.task_spec import TaskSpec

log = logging.getLogger(__name__)

_RECEIPT = "variants.json"
_WORTH_A_PROCESS = 500  # tasks


class VariantsSummary(Struct):
    """What `invent_variants` wrote, and why it wrote fewer tasks than were asked for."""

    parts: list[SetSummary] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why there are fewer tasks than were ordered
    resumed: int = 0  # the tool lists that an earlier run had finished


class _Barren(InputError):
    """No task at all can be made."""


def invent_variants(
    source: PathLike,
    output: PathLike,
    order: VariantOptions,
    *,
    model: ChatModel | None = None,
    reword: bool = False,
    jobs: int | None = None,
    ray: str | None = None,
    allow_code: bool = False,
    execute: bool = False,
    tests: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> VariantsSummary:
    """Write `output/train` and `output/test`; for a folder of tool lists, such a pair in `output/NAME` for each.

    With `execute`, the source is an SWE world or a repository, and the tasks are bugs that the command `tests` catches.
    """
    source, output = Path(source), Path(output)
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file; the variants go in a folder, so choose another path")
    if not source.exists():
        raise InputError(f"{source}: no such file or folder; give a world, or with --model a tool list")
    if reword and model is None:
        raise InputError("--reword needs a language model (--model NAME)")
    if tests is not None and not execute:
        raise InputError("--tests names the command that catches planted bugs, which needs --execute")
    with exclusive(output):
        if execute:
            return _plant_bugs(
                source, output, tests, _Maker(order, model, reword, jobs, ray, allow_code, progress), force
            )
        return _invent(source, output, _Maker(order, model, reword, jobs, ray, allow_code, progress), force)


def _invent(source: Path, output: Path, maker: "_Maker", force: bool) -> VariantsSummary:
    if source.name != SPEC and not (source / SPEC).exists():
        if maker.model is None:
            raise InputError(f"{source}: not a world, as it has no {SPEC}; a tool list needs a model (--model NAME)")
        if source.is_dir():
            return _from_lists(_tool_lists(source, output), output, maker, force)
    _check_output(source, output, force)
    if source.name != SPEC and source.is_file():
        return maker.make(str(source), _bare_world([source])).write(output)
    return maker.make(str(source), read_source(source, maker.allow_code)).write(output)


def _check_output(source: Path, output: Path, force: bool) -> None:
    for name in PARTS:
        if source.resolve().is_relative_to((output / name).resolve()):
            raise InputError(f"{output / name} would replace the source; choose another output folder")
        check_destination(output / name, force)


def _plant_bugs(source: Path, output: Path, tests: str | None, maker: "_Maker", force: bool) -> VariantsSummary:
    if maker.model or maker.ray:
        raise InputError("--execute plants bugs on this machine, with no model; leave out --model and --ray")
    _check_output(source, output, force)
    if source.name == SPEC or (source / SPEC).exists():
        given = read_source(source, maker.allow_code)
    else:
        given = Contents(WorldSpec(format=1, domain="swe"), starter(StarterOptions(directory=source)).state)
    world = World(contents := without_history(given), allow_code=maker.allow_code, execute=True)
    planter = BugPlanter(world, [tests] if tests else likely_test_commands(given))
    if not (parts := planter.plant(maker.order, maker.jobs or cores(), maker.progress)):
        raise _Barren(f"{source}: its tests catch none of the changes that were tried; name others with --tests")
    made = sum(map(len, parts.values()))
    problem = f"{source}: its tests catch bugs in only {counted(made, 'line')}, of the {maker.order.count:,} asked for"
    return _Made(contents, parts, [f"{problem}; lower --count"] * (made < maker.order.count)).write(output)


class _Made(Struct):
    contents: Contents
    parts: dict[str, list[TaskSpec]]
    problems: list[str]

    def write(self, output: Path) -> VariantsSummary:
        return VariantsSummary(write_sets(output, self.contents, self.parts), self.problems)


class _Maker(Struct):
    order: VariantOptions
    model: ChatModel | None
    reword: bool
    jobs: int | None
    ray: str | None
    allow_code: bool
    progress: Progress

    def make(self, name: str, contents: Contents) -> _Made:
        player = WorldPlayer(World(contents, allow_code=self.allow_code))
        scenarios = scenarios_of(player, self.order.seed, self.progress)
        if player.unreliable:
            log.warning(
                "no task uses %s, for which the world misses most recordings", ", ".join(sorted(player.unreliable))
            )
        if scenarios and self.model is not None and not self.reword:
            log.warning("%s has scenarios of its own, so the model is not used; --reword has it word the prompts", name)
        parts = self._varied(name, player, scenarios) if scenarios else {}
        if not scenarios and self.model is not None and not player.is_shell:
            contents, scenarios, failure = write_scenarios(
                contents, self.model, self.order, self.progress, self.allow_code
            )
            player = WorldPlayer(World(contents, allow_code=self.allow_code))
            if not scenarios:
                raise _Barren(f"{name}: the model wrote no task that works; in its last try, {failure}")
            parts = vary(player, scenarios, self.order, self.progress)  # no worker could find these scenarios
        if not parts:
            raise _Barren(
                f"{name}: no {self.order.difficulty.replace('mixed', 'checkable')} task can be made from its "
                f"{counted(len(contents.recordings), 'recorded episode')}; "
                "record some that change or read its state and learn "
                "again, or let a model write scenarios (--model NAME)"
            )
        if self.model is not None and self.reword:
            parts = {
                part: reword_prompts(player, tasks, self.model, self.order.seed, self.progress)
                for part, tasks in parts.items()
            }
        problems, made = [], sum(map(len, parts.values()))
        if made < self.order.count:
            problems.append(
                f"{name}: its {counted(len(scenarios), 'scenario')} gave only {counted(made, 'different task')} of the "
                f"{self.order.count:,} asked for; lower --count, or record episodes that do more"
            )
        if "test" not in parts and self.order.test_share and self.order.count > 1:
            log.warning("%s: there is no test set, since too few of its scenarios are unlike each other", name)
        return _Made(contents, parts, problems)

    def _varied(self, path: str, player: WorldPlayer, scenarios: list[Scenario]) -> dict[str, list[TaskSpec]]:
        jobs = self.jobs or (None if self.ray else min(cores(), self.order.count // _WORTH_A_PROCESS))
        if self.ray is None and (jobs or 1) < 2:
            return vary(player, scenarios, self.order, self.progress)
        with closing(open_pool(jobs, self.ray)) as pool:
            return vary(player, scenarios, self.order, self.progress, Workers(pool, path, player.world))


def _from_lists(lists: dict[str, list[Path]], output: Path, maker: _Maker, force: bool) -> VariantsSummary:
    """A list's folder appears whole, with a receipt, so a later run knows what is done."""
    total, report = VariantsSummary(), maker.progress
    for done, (name, files) in enumerate(lists.items()):
        maker.progress = partial(_of_list, report, name, done, len(lists))
        folder = output / name
        try:
            contents = _bare_world(files)
        except InputError as error:
            total.problems.append(str(error))
            continue
        job = jsontext.digest([contents.spec, maker.order, maker.reword, maker.model and maker.model.name])
        if not force and (folder / _RECEIPT).exists() and (receipt := read_json(folder / _RECEIPT)).get("job") == job:
            parts, problems = [SetSummary(**part) for part in receipt["parts"]], receipt["problems"]
            total.resumed += 1
        else:
            refuse_overwrite(folder, force)
            parts, problems = _one_list(name, contents, folder, maker, job)
        for part in parts:
            part.world = str(folder / Path(part.world).name)
        total.parts += parts
        total.problems += problems
    return total


def _of_list(report: Progress, name: str, done: int, total: int, what: str, *_: int) -> None:
    report(f"{name}: {what}", done, total)


def _one_list(
    name: str, contents: Contents, folder: Path, maker: _Maker, job: str
) -> tuple[list[SetSummary], list[str]]:
    if folder.exists() and any(folder.iterdir()) and not (folder / _RECEIPT).exists():
        raise InputError(f"{folder} holds other files than variants; move it, or choose another output folder")
    try:
        made = maker.make(name, contents)
    except _Barren as barren:
        return [], [str(barren)]
    try:
        with draft_folder(folder) as draft:
            parts = [replace(part, world=Path(part.world).name) for part in made.write(draft).parts]
            (draft / _RECEIPT).write_bytes(jsontext.dumps({"job": job, "parts": parts, "problems": made.problems}))
            move_over(draft, folder)
    except OSError as error:
        raise InputError(f"{folder}: cannot write it: {error.strerror}") from None
    return parts, made.problems


def _bare_world(files: Sequence[Path]) -> Contents:
    tools = {tool_id(tool): tool for file in files for tool in default_redactor().redact(read_tools(file))}
    contents = Contents(WorldSpec(format=FORMAT, domain="mcp", tools=list(tools.values())))
    try:
        World(contents)
    except SpecError as spec_error:
        raise InputError(f"{files[0]}: {describe(spec_error)}") from None
    return contents


def _tool_lists(folder: Path, output: Path) -> dict[str, list[Path]]:
    """By a name for each. A file is a list, except that the files of a folder that each hold one bare tool make one."""
    lists: dict[str, list[Path]] = {}
    for file in sorted(folder.rglob("*")):
        parts = file.relative_to(folder).parts
        hidden = any(part.startswith(".") for part in parts) or file.resolve().is_relative_to(output.resolve())
        if hidden or not file.is_file() or file.suffix.lower() in (".md", ".txt", ""):
            continue
        try:
            is_single = as_tool(data := read_json(file)) is not None and "tools" not in data
        except InputError:  # JSON Lines, or a file that is reported when its turn comes
            is_single = False
        name = "-".join(parts[:-1] if is_single else (*parts[:-1], file.stem)) or folder.resolve().name
        lists.setdefault(name, []).append(file)
    if not lists:
        raise InputError(f"{folder}: it holds neither a {SPEC} nor a tool list")
    return lists

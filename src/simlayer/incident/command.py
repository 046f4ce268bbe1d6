"""The whole of `simlayer incident`: read the log, choose the run, draft its task, and write it into the world."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from simlayer.core.errors import InputError, suggest
from simlayer.core.phrasing import counted
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode
from simlayer.core.redaction import Redactor
from simlayer.incident.drafting import Draft, Hints, Incident, NoTask, NothingWrong
from simlayer.incident.first_world import first_world
from simlayer.incident.runs import read_runs, without_open_calls
from simlayer.runtime.world import World, load
from simlayer.storage.document import SpecError, describe
from simlayer.storage.locks import exclusive
from simlayer.world.folder import SPEC, TASKS, check_destination, read_folder, spec_to_write, write_files, write_folder
from simlayer.world.spec_editing import edited_text
from simlayer.world.task_spec import TaskSpec

_MOST_LISTED = 10  # runs in a message


def add_incident(
    log: Path,
    folder: Path,
    name: str,
    hints: Hints,
    *,
    run: str | None = None,
    format: str | None = None,
    redactor: Redactor | None = None,
    force: bool = False,
    allow_code: bool = False,
    confirm: Callable[[Draft], bool] = lambda _: True,
    progress: Progress = silent,
) -> bool:
    """Add the task `name` to a world, which is made from the log if there is none. Returns what `confirm` said.

    Nothing is written unless the task is verified and confirmed.

    Raises:
        NoTask: The log shows no failure, or the world cannot reproduce it.
        InputError: The log, the world or an option is wrong, or the name is taken and `force` is not set.
    """
    if not name.strip():
        raise InputError("--id needs a name for the task")
    folder = folder.parent if folder.name == SPEC else folder
    with exclusive(folder):
        episodes = read_runs(log, format, redactor)
        if hints.prompt is not None and redactor is not None:
            hints = replace(hints, prompt=redactor.redact(hints.prompt))
        known = load(folder, allow_code=allow_code) if (folder / SPEC).exists() else None
        if known is None:
            check_destination(folder, force=True)
        else:
            _check_name(name, known, force)
        for runs in (readings := _readings(episodes, run, hints)):
            new, limits, world = None, list[str](), known
            if world is None:
                new, limits = first_world(runs)
                world = World(new)
            try:
                draft = _choose(runs, run, world, hints, progress).draft(name)
                break
            except NothingWrong:
                if runs is readings[-1]:
                    raise
            except SpecError as spec_error:
                raise NoTask(f"the log's calls do not fit the world's tools: {describe(spec_error)}") from None
        draft.limits += limits
        if not confirm(draft):
            return False
        if new is None:
            _write_task(folder, draft.task)
        else:
            write_folder(folder, replace(new, spec=replace(new.spec, tasks=[draft.task])), force=True)
    return True


def _readings(episodes: list[Episode], chosen: str | None, hints: Hints) -> list[list[Episode]]:
    """A log may end before a reply came, so its last calls count as timeouts only if nothing else went wrong."""
    closed = [episode for episode in map(without_open_calls, episodes) if episode.steps]
    last_named = max([*hints.wrong, *hints.applied, *hints.not_applied], default=0)
    fits = any(len(episode.steps) >= last_named for episode in closed if chosen in (None, episode.id))
    return [closed, episodes] if fits and closed != episodes else [episodes]


def _check_name(name: str, world: World, force: bool) -> None:
    if name in world.tasks and not any(task.id == name for task in world.spec.tasks):
        raise InputError(f"{TASKS} has a task called {name!r}; choose another --id")
    if name in world.tasks and not force:
        raise InputError(f"the world has a task called {name!r}; choose another --id, or replace it with --force")


def _choose(episodes: Sequence[Episode], name: str | None, world: World, hints: Hints, progress: Progress) -> Incident:
    """The run of this name, or else the only one that went wrong."""
    names = [episode.id for episode in episodes]
    if name is not None and name not in names:
        raise InputError(f"the log has no run called {name!r}; {suggest(name, names)}")
    if name is not None or len(episodes) == 1:
        return Incident(episodes[names.index(name) if name else 0], world, hints)
    if hints.wrong or hints.applied or hints.not_applied:
        raise InputError(
            f"the log has {counted(len(names), 'run')}, so say with --run whose step you mean; "
            f"the first is {names[0]!r}"
        )
    bad, unfit = [], list[InputError]()
    for done, episode in enumerate(episodes):
        progress("examining the runs", done, len(episodes))
        try:
            incident = Incident(episode, world, hints)
            bad += [incident] * bool(incident.symptoms)
        except InputError as error:
            unfit.append(error)
    if len(bad) == 1:
        return bad[0]
    if not bad and unfit:
        raise unfit[0]
    if not bad:
        raise NothingWrong(
            f"none of the log's {counted(len(names), 'run')} shows a failure; see one with --run, such as {names[0]!r}"
        )
    lines = [f"\n  {each.run.episode.id}: {each.symptoms[0].text}" for each in bad[:_MOST_LISTED]]
    raise InputError(f"{counted(len(bad), 'run')} in the log went wrong; choose one with --run:{''.join(lines)}")


def _write_task(folder: Path, task: TaskSpec) -> None:
    """The folder is read again, since a person may have edited it while the draft waited to be confirmed."""
    contents, document = read_folder(folder)
    tasks = {each.id: each for each in [*contents.spec.tasks, task]}
    spec = spec_to_write(replace(contents, spec=replace(contents.spec, tasks=list(tasks.values()))))
    spec = replace(spec, format=max(spec.format, contents.spec.format))
    write_files(folder, {SPEC: edited_text(document, spec).encode()})

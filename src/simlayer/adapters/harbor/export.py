"""Writes a Harbor task for each of a world's tasks: the files of `template`, and those that depend on the task."""

import re
import shlex
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

import msgspec
import tomlkit
from msgspec import Struct
from msgspec.structs import replace

from simlayer.adapters.harbor.sidecar import EPISODE_FILE, OUTCOME_FILE, EpisodeSpec
from simlayer.adapters.harbor.wheel import write_wheel
from simlayer.adapters.submit_tool import submit_name
from simlayer.adapters.world_set import EpisodeStart
from simlayer.adapters.world_settings import WorldSettings
from simlayer.code.runner import TOOLS_FILE
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.progress import Progress, silent
from simlayer.runtime.conditions import schedule_for_seed
from simlayer.runtime.rollout import Rollout, RolloutConfig
from simlayer.serve.config import ROUTE
from simlayer.storage.files import draft_folder, file_errors, move_over, read_lines, refuse_overwrite
from simlayer.tasks.task import Task
from simlayer.world.folder import RECORDINGS, SPEC, STATE, TASKS, inside, read_folder

_TEMPLATE = Path(__file__).with_name("template")
_SIDECAR = Path("environment", "world")
_URL = "http://127.0.0.1:8642"  # the template has the port too
_AGENT_SECONDS = 1800
_NAME_LENGTH = 60

_INSTRUCTION = """\
Do the task below with the tools of the MCP server `world`. The shell has them too: `world` lists them, and \
`world TOOL '{{"name": "value"}}'` calls one. The task is about what those tools reach, not about this machine's files.\
{routes} When you have finished, call `{submit}` with your reply to the user as `answer`. Without it the task fails.

{prompt}
"""


class HarborExport(Struct):
    """What was written.

    Attributes:
        tasks: The tasks' folders, by name.
        solutions: How many of them have a solution for Harbor's oracle.
        skipped: Each task that no agent could pass there, with the reason.
    """

    tasks: list[str] = []
    solutions: int = 0
    skipped: list[str] = []


def export_harbor(
    settings: WorldSettings, output: Path, *, faults: Any, seed: int, force: bool, progress: Progress = silent
) -> HarborExport:
    """Write all the tasks or none. Raises `InputError`."""
    _check(settings, output, force)
    worlds, config = settings.open()
    starts, export = list(worlds.starts(seed)), HarborExport()
    world_files: dict[str, _WorldFiles] = {}
    with file_errors(output, "write"):
        output.resolve().parent.mkdir(parents=True, exist_ok=True)
        with draft_folder(output) as draft:
            wheel = write_wheel(draft.parent)
            for done, (start, name) in enumerate(zip(starts, _names_of(starts), strict=True)):
                progress("writing tasks", done, len(starts))
                world = worlds.world(start.world)
                if reason := _why_impossible(task := world.task(start.task), config):
                    export.skipped.append(f"{start.world}: the task {task.id!r} {reason}")
                    continue
                if start.world not in world_files:
                    world_files = {start.world: _WorldFiles(Path(start.world), settings.allow_code)}
                schedule = jsontext.copy(schedule_for_seed(world, task.id, start.seed, faults))
                _write_task(draft / name, Rollout.start(world, task.id, start.seed, schedule, config))
                episode = EpisodeSpec(replace(settings, worlds=("folder",)), task.id, start.seed, schedule)
                (draft / name / _SIDECAR / EPISODE_FILE).write_bytes(jsontext.dumps(msgspec.to_builtins(episode)))
                (draft / name / _SIDECAR / wheel.name).hardlink_to(wheel)
                world_files[start.world].write(draft / name / _SIDECAR / "folder", task.id)
                export.tasks.append(name)
                export.solutions += _has_solution(task)
            if not export.tasks:
                raise InputError(f"no task can be exported; {export.skipped[0]}")
            move_over(draft, output.resolve())
    return export


def _check(settings: WorldSettings, output: Path, force: bool) -> None:
    if output.exists() and not (
        output.is_dir() and all((each / _SIDECAR / EPISODE_FILE).exists() for each in output.iterdir())
    ):
        raise InputError(f"{output} is not a folder of exported tasks alone; choose a new or empty folder")
    refuse_overwrite(output, force)
    for model, url, option in (
        (settings.world_model, settings.world_base_url, "--base-url"),
        (settings.judge, settings.judge_base_url, "--judge-base-url"),
    ):
        if model and not url:
            raise InputError(f"a task's container has no local model, so {model} needs {option}")


def _why_impossible(task: Task, config: RolloutConfig) -> str | None:
    if task.rubric and config.judge is None:
        return "has a rubric, which needs --judge"
    if any(getattr(check, "passes", None) for check in task.spec.checks):
        return "has a `passes` check, which needs a sandbox that a container does not allow"
    return None


def _has_solution(task: Task) -> bool:
    return bool(task.spec.solution) or task.spec.answer is not None


def _names_of(starts: Sequence[EpisodeStart]) -> list[str]:
    """Those that worlds with like names would share get a digest of the world's path, all of them."""
    names = [_name_of(_folder_of(Path(start.world)).name, start.task) for start in starts]
    uses = Counter(names)
    return [
        name if uses[name] == 1 else f"{name}-{jsontext.digest(start.world)[:8]}"
        for name, start in zip(names, starts, strict=True)
    ]


def _name_of(world: str, task: str) -> str:
    """A name that suits a folder, an image and Harbor's registry.

    One that does not spell the task's id exactly gets a digest, so that it never depends on the world's other tasks.
    """
    plain = re.sub(r"[\u0300-\u036f]", "", normalize("NFKD", f"{world} {task}")).lower()
    stem = (words := re.sub(r"[^a-z0-9]+", "-", plain))[:_NAME_LENGTH].strip("-") or "task"
    is_exact = world.isascii() and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", task) and len(words) <= _NAME_LENGTH
    return stem if is_exact else f"{stem}-{jsontext.digest([world, task])[:8]}"


def _folder_of(world: Path) -> Path:
    return (world.parent if world.name == SPEC else world).resolve()


class _WorldFiles:
    """The files that make a world, and no others of its folder. The tasks share one copy of each, by hard links."""

    def __init__(self, path: Path, allow_code: bool) -> None:
        folder = _folder_of(path)
        further: Mapping[str, Path | bytes] = read_folder(folder)[0].files
        if TOOLS_FILE in further and not allow_code:
            raise InputError(
                f"{path / TOOLS_FILE}: a container does not allow the sandbox that this runs in; read it, and pass "
                "--allow-code to run it without one, here and in the world's container"
            )
        self._files = {name: file for name in (SPEC, STATE, RECORDINGS) if (file := inside(folder, name)).exists()}
        self._files |= {name: folder / name for name in further if name != TASKS}
        lines = read_lines(folder / TASKS) if TASKS in further else ()
        self._tasks = {jsontext.loads(line)["id"]: line for line in lines if line.strip()}
        self._first_copy: Path | None = None

    def write(self, folder: Path, task: str) -> None:
        folder.mkdir()
        for name, file in self._files.items():
            if self._first_copy is None:
                shutil.copy(file, folder / name)
            else:
                (folder / name).hardlink_to(self._first_copy / name)
        self._first_copy = self._first_copy or folder
        if task in self._tasks:
            (folder / TASKS).write_bytes(self._tasks[task])


def _write_task(folder: Path, rollout: Rollout) -> None:
    shutil.copytree(_TEMPLATE, folder, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile)
    task, submit = rollout.task, submit_name(rollout)
    routes = f" Its REST API is at {_URL}." if rollout.sim.world.toolbox.routes else ""
    # The prompt comes last, because Harbor cuts a first line that looks like a benchmark's canary.
    files = {"instruction.md": _INSTRUCTION.format(routes=routes, submit=submit, prompt=rollout.prompt)}
    files["task.toml"] = _task_toml(folder.name, task.id, rollout.sim.config.seed)
    if _has_solution(task):
        calls = [(call.tool, call.arguments) for call in task.spec.solution]
        calls.append((submit, {"answer": task.spec.answer or ""}))
        # JSON is one line, so nothing in it can end the quoted here-document.
        lines = [
            f"world {shlex.quote(tool)} - <<'END'\n{jsontext.dumps(given).decode()}\nEND\n" for tool, given in calls
        ]
        files["solution/solve.sh"] = "".join(["#!/bin/sh\n", *lines])
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(jsontext.encodable(text).encode())
    for script in folder.glob("*/*.sh"):
        script.chmod(0o755)


def _task_toml(name: str, task: str, seed: int) -> str:
    config = {
        "schema_version": "1.4",
        "artifacts": [{"source": f"/episode/{OUTCOME_FILE}", "service": "world"}],
        "task": {"name": f"simlayer/{name}"},
        "metadata": {"task": task, "seed": seed},
        "agent": {"timeout_sec": _AGENT_SECONDS},
        "verifier": {"environment_mode": "separate", "environment": {}},  # or it would inherit the health check
        "environment": {
            "mcp_servers": [{"name": "world", "transport": "streamable-http", "url": _URL + ROUTE}],
            "healthcheck": {"command": "world", "interval_sec": 1, "retries": 120},
        },
    }
    return tomlkit.dumps(config)

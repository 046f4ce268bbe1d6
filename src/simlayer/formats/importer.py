"""`import`: from other tools' logs to a file of episodes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.episode_file import write_episodes
from simlayer.core.errors import InputError, suggest
from simlayer.core.files import PathLike, refuse_overwrite
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode
from simlayer.formats.log import Log, Skipped, entries
from simlayer.formats.table import FORMATS


class Imported(Struct):
    output: str
    episodes: int
    steps: int
    formats: dict[str, int]  # files read in each
    skipped: list[Skipped]


def import_logs(
    paths: Sequence[PathLike],
    output: PathLike,
    *,
    format: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Imported:
    """Writes `output` whole or not at all. Without `format`, each file's is detected.

    A folder is one log if a format says so, and is otherwise searched for logs.
    """
    if format is not None and format not in FORMATS:
        raise InputError(f"unknown format {format!r}; {suggest(format, FORMATS)}")
    files = list({Path(path).resolve(): Path(path) for path in paths}.values())
    if any(file.resolve() == Path(output).resolve() for file in files):
        raise InputError(f"{output} is one of the logs; choose another path for the episodes")
    refuse_overwrite(output, force)
    result = Imported(str(output), 0, 0, {}, [])
    write_episodes(output, _with_unique_ids(_episodes(files, format, result, progress)))
    return result


def _episodes(files: list[Path], format: str | None, result: Imported, progress: Progress) -> Iterator[Episode]:
    skipped: dict[str, Skipped] = {}
    logs = list(_logs(files, Path(result.output).resolve()))
    for number, (file, named) in enumerate(logs):
        log = Log(file, skipped)
        if (name := (format or _detect(file)) if named else _detect_quietly(file, format)) is None:
            log.skip("files with no tool calls in a known format", 1)
            continue
        result.formats[name] = result.formats.get(name, 0) + 1
        for episode in FORMATS[name].read(log):
            result.episodes += 1
            result.steps += len(episode.steps)
            progress(f"importing {file.name} ({result.steps:,} steps so far)", number, len(logs))
            yield episode
    result.skipped = list(skipped.values())
    if not result.episodes:
        raise InputError(_nothing_found(files, result))


def _logs(paths: list[Path], output: Path) -> Iterator[tuple[Path, bool]]:
    """Each log once, and whether the user named it."""
    seen = {output}
    pending = [(path, True) for path in reversed(paths)]
    named_places = {path.resolve() for path in paths}
    while pending:
        path, named = pending.pop()
        if (place := path.resolve()) in seen or (not named and place in named_places):
            continue
        seen.add(place)
        if path.is_dir() and _detect(path) is None:
            pending += [(entry, False) for entry in reversed(entries(path))]
        elif path.is_file() or path.is_dir() or (named and not path.exists()):
            yield path, named
        elif named:  # detection and reading each need a pass
            raise InputError(f"{path}: a pipe cannot be imported; save it to a file first")


def _detect_quietly(file: Path, wanted: str | None) -> str | None:
    """A folder of logs also holds screenshots and notes, and those must not stop the import."""
    try:
        name = _detect(file)
    except InputError:
        return None
    return name if wanted in (None, name) else None


def _detect(file: Path) -> str | None:
    problem = None
    for name, format in FORMATS.items():
        try:
            if format.folder == file.is_dir() and format.detect(Log(file)):
                return name
        except InputError as error:  # it may still be a format that is not JSON
            problem = problem or error
    if problem:
        raise problem
    return None


def _nothing_found(files: list[Path], result: Imported) -> str:
    where = f"{files[0]}" + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    if result.formats:
        reasons = "; ".join(f"{item.reason}: {item.count:,}" for item in result.skipped)
        return f"{where}: no tool call with a reply was found" + (f" ({reasons})" if reasons else "")
    if files[0].is_dir():
        return f"{where}: the folder holds no log in a known format ({', '.join(FORMATS)})"
    match next(Log(files[0]).records(), None):
        case None:
            return f"{where}: the log is empty"
        case (_, {"format": _, "steps": _}):
            return f"{where}: these are episodes already; pass them to `simlayer learn`"
    return f"{where}: found no tool calls in a known format ({', '.join(FORMATS)}); if it is one, pass --format"


def _with_unique_ids(episodes: Iterator[Episode]) -> Iterator[Episode]:
    uses: Counter[str] = Counter()
    for episode in episodes:
        name = episode.id
        while uses[name]:
            uses[episode.id] += 1
            name = f"{episode.id}~{uses[episode.id]}"
        uses[name] += 1
        yield replace(episode, id=name)

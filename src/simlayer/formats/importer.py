"""`import`: from other tools' logs to a file of episodes."""

import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from functools import cache
from gzip import GzipFile
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct, ValidationError, field
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.phrasing import counted
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, checked_domain
from simlayer.core.redaction import Redactor
from simlayer.formats.guessing import in_one_domain, with_domain
from simlayer.formats.log import Log, Skipped, entries
from simlayer.formats.registry import FORMATS
from simlayer.formats.spool import Spool
from simlayer.storage.episode_file import MAX_DEPTH, episode_lines
from simlayer.storage.files import PathLike, refuse_overwrite, replacing
from simlayer.storage.locks import exclusive

_warn_once = cache(logging.getLogger(__name__).warning)

_STDIN = "-"
_UNKNOWN = "files with no tool calls in a known format"


class Imported(Struct):
    """What an import wrote, and what it left out."""

    output: str
    episodes: int
    steps: int
    formats: dict[str, int]  # files read in each
    skipped: list[Skipped]
    domains: dict[str, int] = field(default_factory=dict)  # episodes of each
    redacted: int = 0  # steps in which a secret was replaced


def import_logs(
    paths: Sequence[PathLike],
    output: PathLike,
    *,
    format: str | None = None,
    domain: str | None = None,
    redactor: Redactor | None = None,
    force: bool = False,
    keep_unanswered: bool = False,
    progress: Progress = silent,
) -> Imported:
    """Writes `output` whole or not at all. Without `format` and `domain`, each file's are detected.

    A folder is one log if a format says so, and is otherwise searched for logs. With `keep_unanswered`, a call that
    has no reply becomes a step that timed out.
    """
    if format is not None:
        FORMATS.require(format)
    wanted = None if domain is None else checked_domain(domain)
    given = list({Path(path).resolve(): Path(path) for path in paths}.values())
    if any(path.resolve() == Path(output).resolve() for path in given):
        raise _own_input(output)
    result = Imported(str(output), 0, 0, {}, [])
    with exclusive(output), ExitStack() as stack:
        refuse_overwrite(output, force)
        files = [stack.enter_context(_as_file(path, result)) for path in given]

        def write(stored: BinaryIO) -> bool:
            """Returns whether a secret was found that earlier episodes may hold without its name."""
            result.episodes, result.steps, result.redacted, result.formats, result.domains = 0, 0, 0, {}, {}
            found_late = False
            episodes = _with_unique_ids(
                _episodes(files, logs, format, wanted, result, progress, redactor, keep_unanswered)
            )

            def redacted() -> Iterator[Episode]:
                nonlocal found_late
                for number, episode in enumerate(episodes):
                    if redactor is not None and (clean := redactor.redact_episode(episode)) is not episode:
                        result.redacted += sum(a != b for a, b in zip(episode.steps, clean.steps, strict=True))
                        episode, found_late = clean, number > 0
                    yield episode

            with _zipped_by_name(stored, output) as file:
                file.writelines(episode_lines(redacted()))
            return found_late

        logs = list(_logs(files, Path(output)))
        with replacing(output) as stored:
            if not Path(stored.name).is_file():  # what went down a pipe cannot be taken back, so a dry run comes first
                with Path(os.devnull).open("wb") as nowhere:
                    write(nowhere)
                write(stored)
            elif write(stored):  # the redactor now knows every secret from the start
                stored.seek(0)
                stored.truncate()
                write(stored)
    return result


def _zipped_by_name(file: BinaryIO, path: PathLike) -> AbstractContextManager[BinaryIO | GzipFile]:
    return GzipFile("", "wb", 6, file, mtime=0) if str(path).endswith(".gz") else nullcontext(file)


@contextmanager
def _as_file(path: Path, result: Imported) -> Iterator[Path]:
    """A path that can be read several times, as detecting and reading need. A pipe is first copied to a file.

    Messages name the pipe, not the copy.
    """
    if str(path) != _STDIN and (not path.exists() or path.is_file() or path.is_dir()):
        yield path
        return
    name = "stdin" if str(path) == _STDIN else str(path)
    with tempfile.TemporaryDirectory() as folder:
        try:
            with (saved := Path(folder, Path(name).name)).open("wb") as file, ExitStack() as stack:
                shutil.copyfileobj(
                    sys.stdin.buffer if str(path) == _STDIN else stack.enter_context(path.open("rb")), file
                )
        except OSError as error:
            raise InputError(f"{name}: cannot copy it to a temporary file: {error.strerror}") from None
        try:
            yield saved
        except InputError as error:
            raise InputError(str(error).replace(str(saved), name)) from None
    for item in result.skipped:
        item.first = item.first.replace(str(saved), name)


def _episodes(
    files: list[Path],
    logs: list[tuple[Path, bool]],
    format: str | None,
    domain: str | None,
    result: Imported,
    progress: Progress,
    redactor: Redactor | None,
    keep_unanswered: bool,
) -> Iterator[Episode]:
    """The episodes of all the logs, counted in `result`. A bad file stops the import only if the user named it."""
    skipped: dict[str, Skipped] = {}
    damage: list[InputError] = []
    for number, (file, named) in enumerate(logs):
        log = Log(file, skipped, keep_unanswered)
        try:
            name = format if named and format else _detect(file)
        except InputError:
            if named:
                raise
            # A folder of logs also holds screenshots and notes, and those must not stop the import.
            is_json = ".json" in file.name
            log.skip("JSON files that are broken; import one alone to see why" if is_json else _UNKNOWN, 1)
            continue
        if name is None or format not in (None, name):
            log.skip(_UNKNOWN, 1)
            continue
        result.formats[name] = result.formats.get(name, 0) + 1
        read = _read(name, log)
        if not named:
            read = _up_to_damage(read, log, damage)
        for episode in in_one_domain(read) if FORMATS[name].guess_domain and not domain else read:
            episode = _within_depth(with_domain(domain, episode) if domain else episode, log)
            if "first_step" not in episode.extra:
                result.episodes += 1
                result.domains[episode.domain] = result.domains.get(episode.domain, 0) + 1
            if redactor is not None:
                redactor.remember(log.secrets)
            result.steps += len(episode.steps)
            progress(f"importing {file.name} ({counted(result.steps, 'step')} so far)", number, len(logs))
            yield episode
    result.skipped = list(skipped.values())
    if not result.episodes:
        raise damage[0] if damage else InputError(_nothing_found(files, result))


def _read(name: str, log: Log) -> Iterator[Episode]:
    """The episodes of a log. A plug-in's are checked, so that what is written can be read again."""
    with FORMATS.blaming(name):
        for episode in FORMATS[name].read(log):
            if not FORMATS.is_built_in(name):
                try:
                    checked_domain(Episode.from_json(Episode.to_json(episode)).domain)
                except (ValidationError, TypeError, AttributeError, InputError) as error:
                    raise SimlayerError(
                        f"the format {name!r} yielded something that is no valid Episode: {error}"
                    ) from None
            yield episode


def _up_to_damage(episodes: Iterator[Episode], log: Log, damage: list[InputError]) -> Iterator[Episode]:
    """The episodes before the first error in a log. The error is added to `damage`, and not raised."""
    try:
        yield from episodes
    except InputError as error:
        damage.append(error)
        log.skip("logs that are damaged; import one alone to see why", 1)


def _within_depth(episode: Episode, log: Log) -> Episode:
    """Returns the episode. Raises `InputError` if it is nested too deeply to be read back."""
    steps = [[step.arguments, step.structured, step.content] for step in episode.steps]
    if jsontext.deeper_than([steps, episode.tools, episode.state, episode.extra], MAX_DEPTH):
        raise InputError(f"{log.path}: episode {episode.id!r} is nested more than {MAX_DEPTH} levels deep")
    return episode


def _logs(paths: list[Path], output: Path) -> Iterator[tuple[Path, bool]]:
    """Each log once, and whether the user named it."""
    seen, written = set[Path](), output.resolve()
    pending = [(path, True) for path in reversed(paths)]
    named_places = {path.resolve() for path in paths}
    while pending:
        path, named = pending.pop()
        if (place := path.resolve()) in seen or (not named and place in named_places):
            continue
        seen.add(place)
        if place == written:
            if _is_log(path):
                raise _own_input(output)
        elif path.is_dir() and _detect(path) is None:
            pending += [(entry, False) for entry in reversed(entries(path))]
        elif path.is_file() or path.is_dir() or (named and not path.exists()):
            yield path, named


def _own_input(output: PathLike) -> InputError:
    return InputError(f"{output} is one of the logs; choose another path for the episodes")


def _is_log(file: Path) -> bool:
    with suppress(InputError):
        return _detect(file) is not None
    return False


def _detect(file: Path) -> str | None:
    """The name of the log's format. Plug-ins are asked first, and a broken one is passed over with a warning."""
    problem, log = None, Log(file)
    for name in sorted(FORMATS, key=FORMATS.is_built_in):
        format = None
        try:
            format = FORMATS[name]
            with FORMATS.blaming(name):
                if format.folder == file.is_dir() and format.detect(log):
                    return name
        except SimlayerError as error:
            if format is not None and isinstance(error, InputError):  # it may still be a format that is not JSON
                problem = problem or error
            else:
                _warn_once(f"{error}; it was passed over")
    if problem:
        raise problem
    return None


def _nothing_found(files: list[Path], result: Imported) -> str:
    """The message for an import that found no episode, with the likeliest cause."""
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
    """Adds `~2`, `~3` and so on to an id that is taken. A continuation line gets the id of the episode before it."""
    name = ""
    with closing(Spool()) as used:
        for episode in episodes:
            if "first_step" not in episode.extra and not used.claim(name := episode.id):
                number = next(used.items(episode.id), 1) + 1
                while not used.claim(name := f"{episode.id}~{number}"):
                    number += 1
                used.put(episode.id, number)
            yield replace(episode, id=name)

"""Episodes as JSON Lines."""

import logging
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.records import DOMAINS, FORMAT, Episode, Tool, tool_id
from simlayer.core.redaction import default_redactor
from simlayer.storage.files import PathLike, json_error, read_lines, replacing, stops_short

log = logging.getLogger(__name__)

MAX_DEPTH = 210

_NOT_LINES = "episodes are JSON Lines, one whole object a line"


def read_episodes(path: PathLike) -> list[Episode]:
    """The episodes in a file, with continuation lines joined. Raises `InputError` with the file and line."""
    episodes: dict[str, Episode] = {}
    next_step: dict[str, int] = {}
    declared: list[Tool] | None = None
    for number, row in _rows(path):
        where = f"{path}:{number}"
        part, first_step = _parse(row, where)
        if part.tools is not None:
            servers = {tool.get("server") for tool in part.tools}
            others = [tool for tool in declared or () if tool.get("server") and tool["server"] not in servers]
            declared = others + part.tools if None not in servers else part.tools
        earlier, expected = episodes.get(part.id), next_step.get(part.id, 0)
        if earlier is None:
            episodes[part.id] = part if part.tools is not None else replace(part, tools=declared)
        elif first_step is None or first_step < expected:
            raise InputError(
                f"{where}: the id {part.id!r} is already used; give each episode its own id, "
                f'or continue that one with "first_step": {expected}'
            )
        else:
            episodes[part.id] = _joined(earlier, part)
        if first_step is not None and first_step > expected:
            log.warning(
                "%s: episode %r lacks %s before this line", where, part.id, counted(first_step - expected, "step")
            )
        next_step[part.id] = (first_step or 0) + len(part.steps)
    return list(episodes.values())


def write_episodes(path: PathLike, episodes: Iterable[Episode], *, redact: bool = True) -> None:
    """Write a file with one episode on each line. It appears whole or not at all.

    Args:
        path: The file, which is replaced.
        episodes: Each needs an id of its own.
        redact: Put placeholders in place of secrets, as a recording does.
    """
    if redact:
        episodes = map(default_redactor().redact_episode, episodes)
    with replacing(path) as file:
        file.writelines(episode_lines(_each_once(episodes, path)))


def episode_lines(episodes: Iterable[Episode]) -> Iterator[bytes]:
    declared: list[Tool] | None = None
    for episode in episodes:
        # A line without tools inherits the last ones, so repeats are left out and "none" is spelled out.
        tools = (episode.tools or []) if declared else episode.tools
        yield jsontext.dumps(replace(episode, tools=None if tools == declared else tools).to_json()) + b"\n"
        declared = tools if tools is not None else declared


def _each_once(episodes: Iterable[Episode], path: PathLike) -> Iterator[Episode]:
    seen: set[str] = set()
    for episode in episodes:
        if episode.id in seen:
            raise InputError(f"{path}: two episodes have the id {episode.id!r}; give each its own")
        seen.add(episode.id)
        yield episode


def _rows(path: PathLike) -> Iterator[tuple[int, Json]]:
    """Yields each parsed line with its number.

    A line that is cut off is taken for the trace of a crash, and skipped, if it is the last and has no line end, or if
    a recorder wrote the file. Otherwise it is an error.
    """
    cut_short: list[tuple[int, InputError]] = []
    recorded = False
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        try:
            row = jsontext.loads(line.rstrip(b"\r\n"))
        except ValueError as error:
            problem = json_error(error, path, number)
            if line.strip() in (b"[", b"{") and number == 1:
                raise InputError(f"{path}:1: {_NOT_LINES}") from None
            if not stops_short(line):
                raise problem from None
            if line.endswith(b"\n"):
                cut_short.append((number, problem))
            else:
                log.warning("%s:%d: skipped a line that was cut off", path, number)
            continue
        recorded = recorded or (isinstance(row, dict) and "first_step" in row)
        yield number, row
    for number, problem in cut_short:
        if not recorded:
            raise problem
        log.warning("%s:%d: skipped a line that was cut off", path, number)


def _parse(row: JsonObject, where: str) -> tuple[Episode, int | None]:
    if isinstance(row, list) and row and isinstance(row[0], dict) and "format" in row[0]:
        raise InputError(f"{where}: {_NOT_LINES}, and this is an array; `jq -c '.[]'` converts it")
    if not isinstance(row, dict) or "format" not in row:
        raise InputError(
            f'{where}: not an episode: expected an object with "format": {FORMAT}; '
            "for another tool's log, run `simlayer import` first"
        )
    if type(row["format"]) is not int or row["format"] != FORMAT:
        raise InputError(f"{where}: format {row['format']!r} is not supported; this simlayer reads format {FORMAT}")
    if jsontext.deeper_than(row, MAX_DEPTH):
        raise InputError(f"{where}: nested more than {MAX_DEPTH} levels deep")
    first_step = row.pop("first_step", None)
    if first_step is not None and (type(first_step) is not int or first_step < 0):
        raise InputError(f'{where}: "first_step" must be a whole number from 0, not {first_step!r}')
    if isinstance(domain := row.get("domain"), str) and domain not in DOMAINS:
        raise InputError(f"{where}: {DOMAINS.describe_unknown(domain)}")
    try:
        return Episode.from_json(row), first_step
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {error}") from None


def _joined(earlier: Episode, part: Episode) -> Episode:
    """An episode with one of its continuation lines added."""
    earlier.steps.extend(part.steps)
    earlier.extra.update(part.extra)
    late = {
        name: getattr(part, name)
        for name in ("task", "instruction", "state", "initial_observation")
        if getattr(earlier, name) is None
    }
    if part.tools is not None:
        late["tools"] = list({tool_id(tool): tool for tool in [*(earlier.tools or ()), *part.tools]}.values())
    return replace(earlier, **late)

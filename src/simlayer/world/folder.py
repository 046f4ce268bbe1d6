"""A world's folder: `world.yaml`, and beside it `state.json` and `recordings.jsonl` if there are any."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from simlayer.code.evidence import EVIDENCE_FILE
from simlayer.code.runner import TOOLS_FILE
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import DOMAINS, Episode
from simlayer.domains import domain
from simlayer.domains.engine import Files
from simlayer.rules.layouts.naming import name_layouts, resolve_layouts
from simlayer.storage.document import Document, SpecError, convert, to_yaml
from simlayer.storage.episode_file import episode_lines, read_episodes
from simlayer.storage.files import PathLike, draft_folder, move_over, read_json, refuse_overwrite
from simlayer.world.format_version import needed_format
from simlayer.world.model.calibration import CALIBRATION_FILE
from simlayer.world.spec import FORMAT, FORMATS, WorldSpec
from simlayer.world.task_spec import TaskSpec

SPEC, STATE, RECORDINGS, TASKS = "world.yaml", "state.json", "recordings.jsonl", "tasks.jsonl"


class Contents(Struct):
    """Everything that a world's folder holds."""

    spec: WorldSpec
    state: JsonObject = field(default_factory=dict)
    recordings: list[Episode] = field(default_factory=list)
    files: dict[str, Path | bytes] = field(default_factory=dict)  # further ones, such as a search world's pages


def file_digests(files: Files) -> dict[str, str]:
    return {name: hashlib.sha256(bytes_of(files[name])).hexdigest() for name in sorted(files)}


def bytes_of(file: Path | bytes) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()


def _further_names(spec: WorldSpec) -> Sequence[str]:
    engine = domain(spec.domain).engine
    return [TASKS, TOOLS_FILE, EVIDENCE_FILE, CALIBRATION_FILE, *(engine.files if engine else ())]


def read_state(path: PathLike) -> JsonObject:
    state = read_json(path)
    if not isinstance(state, dict):
        raise InputError(f'{path}:1: a state is a JSON object, such as {{"items": []}}')
    return state


def read_spec(path: PathLike) -> tuple[WorldSpec, Document]:
    """What `world.yaml` says, and the parsed file with which to place later complaints."""
    folder = _folder_of(path)
    if not folder.is_dir():
        raise InputError(f"{path}: {'not a folder' if folder.exists() else 'no such folder'}; a world is a folder")
    if not (folder / SPEC).exists():
        raise InputError(f"{folder / SPEC}: no such file; make a world with `simlayer learn` or `simlayer new`")
    document = Document(inside(folder, SPEC))
    try:
        if not isinstance(document.data, dict) or "format" not in document.data:
            raise SpecError([], f"not a world: it should start with `format: {FORMAT}`")
        if (found := document.data["format"]) not in FORMATS:
            raise SpecError(["format"], f"format {found!r} is not supported; this simlayer reads formats 1 and 2")
        if (spec := convert(document.data, WorldSpec)).domain not in DOMAINS:
            raise SpecError(["domain"], DOMAINS.describe_unknown(spec.domain))
        return replace(spec, rules=resolve_layouts(spec.rules, spec.layouts)), document
    except SpecError as spec_error:
        raise document.error(spec_error) from None


def expanded(paths: Sequence[PathLike]) -> list[Path]:
    """A folder of worlds stands for each of them."""
    found: list[Path] = []
    for path in map(Path, paths):
        inner = sorted(path.glob(f"*/{SPEC}")) if path.is_dir() and not (path / SPEC).exists() else []
        found += [spec.parent for spec in inner] or [path]
    return list(dict.fromkeys(found))


def read_folder(path: PathLike) -> tuple[Contents, Document]:
    spec, document = read_spec(path)
    folder, contents = _folder_of(path), Contents(spec)
    if (state := inside(folder, STATE)).exists():
        contents.state = read_state(state)
    if (recordings := inside(folder, RECORDINGS)).exists():
        contents.recordings = read_episodes(recordings)
    contents.files = {name: file for name in _further_names(contents.spec) if (file := inside(folder, name)).is_file()}
    # Format 1 had no code, so a world of that format may lie beside a file of this name that is not meant for it.
    if spec.format == 1 and b"simlayer" not in bytes_of(contents.files.get(TOOLS_FILE, b"")).replace(b"\0", b""):
        contents.files.pop(TOOLS_FILE, None)
    if TOOLS_FILE not in contents.files:
        contents.files.pop(EVIDENCE_FILE, None)
    return contents, document


def _folder_of(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a world is given by the path of its folder, not {type(path).__name__}")
    return Path(path).parent if Path(path).name == SPEC else Path(path)


def inside(folder: Path, name: str) -> Path:
    """The file `name` of a world, refused if it leads out of the folder."""
    path = folder / name
    try:
        contained = path.resolve().is_relative_to(folder.resolve())
    except (OSError, RuntimeError):
        raise InputError(f"{path}: cannot follow this link") from None
    if not contained:
        raise InputError(f"{path}: leads outside the world's folder; copy the file in")
    return path


def check_destination(path: PathLike, force: bool) -> None:
    """Raise unless a world may be written at `path`. Call it before long work, too."""
    folder = Path(path)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{path} is a file; a world is a folder, so choose another path")
    if folder.is_dir() and any(folder.iterdir()) and not (folder / SPEC).exists():
        raise InputError(f"{path} holds other files and no {SPEC}; choose a new or empty folder")
    refuse_overwrite(path, force)


def write_folder(path: PathLike, contents: Contents, *, force: bool = False, spec_text: str | None = None) -> None:
    """Write a world whole or not at all. Other files in a replaced world's folder stay.

    `spec_text` stands in for the generated `world.yaml`, for a caller that adds comments.
    """
    check_destination(path, force)
    write_files(path, encoded_files(contents, spec_text or spec_yaml(spec_to_write(contents))))


def spec_to_write(contents: Contents) -> WorldSpec:
    """The spec, with the format that the whole folder needs."""
    tasks = []
    for line in bytes_of(contents.files.get(TASKS, b"")).splitlines():
        with suppress(ValueError):  # loading the world reports a line that is no task
            tasks.append(msgspec.convert(jsontext.loads(line), TaskSpec))
    return replace(contents.spec, format=2 if TOOLS_FILE in contents.files else needed_format(contents.spec, tasks))


def encoded_files(contents: Contents, spec_text: str) -> dict[str, bytes | None]:
    """Each file's content, or `None` if the world has no such file. A file comes after those that it refers to."""
    return {
        **{name: bytes_of(file) for name, file in contents.files.items()},
        RECORDINGS: b"".join(episode_lines(contents.recordings)) or None,
        STATE: encoded_state(contents.state),
        SPEC: spec_text.encode(),
    }


def write_files(
    path: PathLike, files: Mapping[str, bytes | None], may_replace: Callable[[str], bool] = lambda _: True
) -> bool:
    """Write all the files aside, then move them into the folder in their order. The caller holds the folder's lock.

    `may_replace` is asked about all the files before any is moved, and about each again at the last moment. If it says
    no, the rest stay as they are and the result is false.
    """
    folder = Path(path).resolve()
    # A world's folder may be a mounted volume, or lie in a folder that is read-only.
    place = folder / SPEC if (folder / SPEC).exists() or os.path.ismount(folder) else folder
    try:
        with draft_folder(place) as draft:
            for name, data in files.items():
                if data is not None:
                    _write_durably(draft / name, data)
            if not all(map(may_replace, files)):
                return False
            if not folder.exists():
                draft.rename(folder)
                return True
            # The folder stays where it is: it may be a shell's directory, or a repository.
            for name, target in {name: inside(folder, name).resolve() for name in files}.items():
                if not may_replace(name):
                    return False
                if files[name] is None:
                    (folder / name).unlink(missing_ok=True)
                else:
                    move_over(draft / name, target)
    except OSError as error:
        raise InputError(f"{path}: cannot write the world: {error.strerror}") from None
    return True


def _write_durably(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def spec_data(spec: WorldSpec) -> JsonObject:
    """The sections of `world.yaml`. Rules are what a person comes to read, so the long sections go after them."""
    last = ("tasks", "tools", "learned")
    rules, layouts = name_layouts(spec.rules, spec.layouts)
    entries = msgspec.to_builtins(replace(spec, rules=rules, layouts=layouts)).items()
    return dict(sorted(entries, key=lambda entry: last.index(entry[0]) if entry[0] in last else -1))


def spec_yaml(spec: WorldSpec) -> str:
    """A new `world.yaml`, with a blank line between sections, between rules and between tasks."""
    sections = []
    for key, value in spec_data(replace(spec, format=max(spec.format, needed_format(spec)))).items():
        if key in ("rules", "tasks"):
            sections.append(f"\n{key}:\n" + "\n".join(to_yaml([item]) for item in value))
        elif key == "generated":
            sections.append("\n# A reply matches the real one if these values have the right form.\n")
            sections.append("# Without this key they are inferred from the recordings; for none, write `{}`.\n")
            sections.append(to_yaml({key: value}))
        elif key == "learned":
            sections.append("\n# Checksums of what `learn` wrote, so that learning again keeps your edits.\n")
            sections.append(to_yaml({key: value}))
        else:
            sections.append(("\n" if isinstance(value, dict | list) else "") + to_yaml({key: value}))
    return "".join(sections)


def encoded_state(state: JsonObject) -> bytes:
    data = jsontext.dumps(state)
    try:
        return msgspec.json.format(data, indent=1) + b"\n"
    except msgspec.DecodeError:  # a lone surrogate
        return data + b"\n"

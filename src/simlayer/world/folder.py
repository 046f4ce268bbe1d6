"""A world's folder: `world.yaml`, and beside it `state.json` and `recordings.jsonl` if there are any."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct, field

from simlayer.core import jsontext
from simlayer.core.document import Document, Misfit, convert, to_yaml
from simlayer.core.episode_file import read_episodes, write_episodes
from simlayer.core.errors import InputError
from simlayer.core.files import PathLike, read_json, refuse_overwrite
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Episode
from simlayer.domains import domain
from simlayer.domains.engine import Files
from simlayer.world.spec import FORMAT, WorldSpec

SPEC, STATE, RECORDINGS, TASKS = "world.yaml", "state.json", "recordings.jsonl", "tasks.jsonl"


class Contents(Struct):
    """Everything that a world's folder holds."""

    spec: WorldSpec
    state: JsonObject = field(default_factory=dict)
    recordings: list[Episode] = field(default_factory=list)
    files: dict[str, Path | bytes] = field(default_factory=dict)  # further ones, such as a search world's pages


def file_digests(files: Files) -> dict[str, str]:
    return {name: hashlib.sha256(_bytes_of(files[name])).hexdigest() for name in sorted(files)}


def _bytes_of(file: Path | bytes) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()


def _further_names(spec: WorldSpec) -> Sequence[str]:
    return [TASKS, *(engine.files if (engine := domain(spec.domain).engine) else ())]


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
            raise Misfit([], f"not a world: it should start with `format: {FORMAT}`")
        if (found := document.data["format"]) != FORMAT:
            raise Misfit(["format"], f"format {found!r} is not supported; this simlayer reads format {FORMAT}")
        return convert(document.data, WorldSpec), document
    except Misfit as misfit:
        raise document.error(misfit) from None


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
    folder = Path(path).resolve()
    draft = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.mkdir(parents=True)
        (draft / SPEC).write_text(spec_text or spec_yaml(contents.spec), encoding="utf-8")
        (draft / STATE).write_bytes(_readable(contents.state))
        if contents.recordings:
            write_episodes(draft / RECORDINGS, contents.recordings)
        for name, file in contents.files.items():
            (draft / name).write_bytes(_bytes_of(file))
        if folder.exists():
            _swap_files(draft, folder, contents.files)
        else:
            draft.rename(folder)
    except OSError as error:
        raise InputError(f"{path}: cannot write the world: {error.strerror}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _swap_files(draft: Path, folder: Path, further: Files) -> None:
    """Move finished files into a folder that must stay where it is: it may be a shell's directory, or a repository."""
    for name in (*further, RECORDINGS, STATE, SPEC):
        if (draft / name).exists():
            (draft / name).replace(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)


def spec_yaml(spec: WorldSpec, extras: JsonObject | None = None, typed: Mapping[int, str] | None = None) -> str:
    """`world.yaml`, with a blank line between sections and between rules.

    `extras` are further top-level keys, and `typed` is the text to use for some rules, by their `id`.
    """
    sections = []
    # Rules are what a person comes to read, so the long sections go after them.
    last = ("tasks", "tools", "learned")
    entries = (msgspec.to_builtins(spec) | (extras or {})).items()
    for key, value in sorted(entries, key=lambda entry: last.index(entry[0]) if entry[0] in last else -1):
        if key == "rules":
            texts = [(typed or {}).get(id(r)) or to_yaml([data]) for r, data in zip(spec.rules, value, strict=True)]
            sections.append("\nrules:\n" + "\n".join(texts))
        elif key == "learned":
            sections.append("\n# Checksums of what `learn` wrote, so that learning again keeps your edits.\n")
            sections.append(to_yaml({key: value}))
        else:
            sections.append(("\n" if isinstance(value, dict | list) else "") + to_yaml({key: value}))
    return "".join(sections)


def _readable(state: JsonObject) -> bytes:
    data = jsontext.dumps(state)
    try:
        return msgspec.json.format(data, indent=1) + b"\n"
    except msgspec.DecodeError:  # a lone surrogate
        return data + b"\n"

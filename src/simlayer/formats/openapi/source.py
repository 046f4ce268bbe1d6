"""A spec's files: its values with their lines, and what its references point to."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.core.redaction import default_redactor
from simlayer.core.state import Key, KeyPath
from simlayer.storage.document import Document, SpecError, describe
from simlayer.storage.files import PathLike, read_text


class SpecFile:
    """One file of a spec, in JSON or YAML. All of a spec's files lie in or below the folder of the first."""

    def __init__(self, path: PathLike, first: "SpecFile | None" = None) -> None:
        self.path, self._text = Path(path), read_text(path)
        self._folder: Path = first._folder if first else self.path.parent.resolve()
        self._files: dict[Path, SpecFile] = first._files if first else {}
        self._files[self.path.resolve()] = self
        if (data := jsontext.parsed(self._text)) is NOT_JSON:
            if self.path.suffix.lower() == ".json" and self._text.lstrip().startswith("{"):
                self._refuse_bad_json()
            data = self._document.data
        self.root = Node(self, (), default_redactor().redact(data))

    @cached_property
    def _document(self) -> Document:
        return Document(self.path, self._text)

    def _refuse_bad_json(self) -> None:
        try:
            json.loads(self._text)
        except json.JSONDecodeError as error:
            raise InputError(f"{self.path}:{error.lineno}: not valid JSON: {error.msg}") from None
        except RecursionError:
            raise InputError(f"{self.path}: it is nested too deeply") from None

    def error(self, place: KeyPath, problem: str) -> InputError:
        try:
            return self._document.error(SpecError(place, problem))
        except InputError:  # JSON that is not YAML, whose lines are unknown
            return InputError(f"{self.path}: {describe(SpecError(place, problem))}")

    def neighbour(self, reference: "Node", name: str) -> "SpecFile":
        """The file that `reference` names."""
        if ":" in name.partition("/")[0] or name.startswith("//"):
            raise reference.error(f"{name} is not fetched; save it beside the spec, and refer to that file")
        try:
            target = (path := self.path.parent / name).resolve()
            exists = target.is_relative_to(self._folder) and target.is_file()
        except (OSError, RuntimeError, ValueError):
            raise reference.error(f"cannot follow the path {name!r}") from None
        if not target.is_relative_to(self._folder):
            raise reference.error(f"{name} is outside the spec's folder; copy it in")
        if not exists:
            raise reference.error(f"there is no file {name}")
        return self._files.get(target) or SpecFile(path, self)


@dataclass(frozen=True)
class Node:
    """A value of a spec, and where it stands. A key that is missing gives a node whose `data` is `None`."""

    file: SpecFile
    place: KeyPath
    data: Json

    def __getitem__(self, key: Key) -> "Node":
        return Node(self.file, (*self.place, key), self.data.get(key) if isinstance(self.data, dict) else None)

    def error(self, problem: str) -> InputError:
        return self.file.error(self.place, problem)

    def fields(self) -> Iterator[tuple[str, "Node"]]:
        if not isinstance(self.data, dict) and self.data:
            raise self.error("expected an object")
        return ((key, self[key]) for key in self.data or ())

    def items(self) -> Iterator["Node"]:
        if not isinstance(self.data, list) and self.data:
            raise self.error("expected a list")
        return (Node(self.file, (*self.place, at), item) for at, item in enumerate(self.data or ()))

    def resolved(self) -> "Node":
        """What this node refers to, or itself if it is no reference."""
        node, seen = self, set()
        while isinstance(node["$ref"].data, str):
            if (node.file, node.place) in seen:
                raise self["$ref"].error("it refers to itself")
            seen.add((node.file, node.place))
            node = node["$ref"]._target()
        return node

    def _target(self) -> "Node":
        name, _, pointer = self.data.partition("#")
        node = (self.file.neighbour(self, unquote(name)) if name else self.file).root
        for part in unquote(pointer).removeprefix("/").split("/") if pointer.strip("/") else ():
            key = part.replace("~1", "/").replace("~0", "~")
            children = {str(at): item for at, item in enumerate(node.items())} if isinstance(node.data, list) else {}
            if key not in children and not (isinstance(node.data, dict) and key in node.data):
                raise self.error(f"{self.data} points to nothing: there is no {key!r}")
            node = children.get(key) or node[key]
        return node

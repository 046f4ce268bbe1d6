"""A spec's files: its values with their lines, and what its references point to."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.core.redaction import default_redactor
from simlayer.core.state import Key, KeyPath
from simlayer.storage.document import Document, SpecError, describe
from simlayer.storage.files import PathLike, read_text


class _Refused(Exception):
    """Why the file that a reference names is not read."""


class Spec:
    """All of a spec's files. They lie in or below the folder of the first, whose content is `root`."""

    def __init__(self, path: PathLike) -> None:
        self._shown_folder, self._folder = Path(path).parent, Path(path).parent.resolve()
        self._files: dict[Path, SpecFile] = {}
        self._nodes: dict[int, Node] = {}  # each object and list, by identity: a lookup tells no place
        self._registry: Registry[Json] = Registry(retrieve=self._retrieve)  # type: ignore[call-arg]
        self.root = self._read(Path(path)).root

    def target(self, reference: "Node") -> "Node":
        try:
            found = self._registry.resolver(reference.file.uri).lookup(reference.data).contents
        except (Unresolvable, TypeError, ValueError) as error:  # the last two: a pointer into a scalar or a list
            cause = error.__cause__ and error.__cause__.__cause__
            if isinstance(cause, InputError):
                raise cause from None
            problem = str(cause) if isinstance(cause, _Refused) else "points to nothing"
            raise reference.error(f"{reference.data} {problem}") from None
        return self._nodes.get(id(found)) or Node(reference.file, reference.place, found)

    def _retrieve(self, uri: str) -> Resource[Json]:
        """The only way in which the registry gets a document, so nothing is ever fetched."""
        if (url := urlsplit(uri)).scheme != "file" or url.netloc:
            raise _Refused("is not fetched; save it beside the spec, and refer to that file")
        if not (target := Path(url2pathname(url.path)).resolve()).is_relative_to(self._folder):
            raise _Refused("is outside the spec's folder; copy it in")
        if not (target in self._files or target.is_file()):
            raise _Refused("names no file")
        file = self._files.get(target) or self._read(self._shown_folder / target.relative_to(self._folder))
        return Resource.opaque(file.root.data)

    def _read(self, path: Path) -> "SpecFile":
        file = self._files[path.resolve()] = SpecFile(path, self)
        self._registry = self._registry.with_resource(file.uri, Resource.opaque(file.root.data))
        pending = [file.root]
        while pending:
            if isinstance((node := pending.pop()).data, dict | list):
                self._nodes[id(node.data)] = node
                pending += dict(node.fields()).values() if isinstance(node.data, dict) else node.items()
        return file


class SpecFile:
    """One file of a spec, in JSON or YAML."""

    def __init__(self, path: Path, spec: Spec) -> None:
        self.path, self.spec, self._text = path, spec, read_text(path)
        self.uri = (path.parent.resolve() / path.name).as_uri()
        if (data := jsontext.parsed(self._text)) is NOT_JSON:
            if self.path.suffix.lower() == ".json" and not re.search(
                r"^(?:openapi|swagger):", self._text, re.MULTILINE
            ):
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
            node = node.file.spec.target(node["$ref"])
        return node

"""YAML files that people edit: read as plain JSON data, with a line number for every complaint."""

import math
import re
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
import msgspec.inspect
import yaml

from simlayer.core.errors import InputError, suggest
from simlayer.core.jsontext import Json
from simlayer.core.state import FrozenDict, FrozenList, Key, KeyPath, get_in, set_in
from simlayer.storage.files import PathLike, read_text

T = TypeVar("T")

MAX_DEPTH = 100
MAX_ALIAS_VALUES = 1_000_000

_TAG = "tag:yaml.org,2002:"
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
# Causes that are hard to see, and that the parser's messages do not name.
_HINTS = {
    r"^ *\t": "indent with spaces, not tabs",
    r"(?:[:-]|^ *)\xa0": "replace the no-break space here or on the line above with a plain one",
    r"^```": "remove the Markdown fence",
}

# YAML 1.2's core types. PyYAML's 1.1 types would turn `no`, `12:30` and `2024-05-01` into other things than text.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS: dict[str, Json] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}


class SpecError(Exception):
    """A problem at a place in a document. `Document.error` turns it into the message that users see."""

    def __init__(self, path: Sequence[Key], problem: str) -> None:
        super().__init__(problem)
        self.path, self.problem = tuple(path), problem

    def under(self, *parents: Key) -> "SpecError":
        return SpecError((*parents, *self.path), self.problem)


class Document:
    def __init__(self, path: PathLike, text: str | None = None) -> None:
        """`text` stands in for the file's content."""
        self.path = path
        self.text = text = read_text(path) if text is None else text
        self.lines: dict[KeyPath, int] = {}  # where each key and list item starts, in the order of the file
        self._anchors: dict[str, tuple[Json, int]] = {}
        self._size = self._aliased = 0
        if control := yaml.reader.Reader.NON_PRINTABLE.search(text):
            line = text.count("\n", 0, control.start()) + 1
            raise InputError(
                f"{path}:{line}: not valid YAML: write the character {control[0]!r} as an escape in quotes"
            )
        # The fast parser refuses surrogate escapes, which JSON uses for emoji and servers leave when they cut text.
        self._surrogates = _SURROGATE_ESCAPE.search(text) is not None
        try:
            self._events = yaml.parse(text, yaml.SafeLoader if self._surrogates else _Loader)
            first = next((event for event in self._events if isinstance(event, yaml.NodeEvent)), None)
            self.data: Json = None if first is None else self._value(first, ())
            if extra := next((event for event in self._events if isinstance(event, yaml.NodeEvent)), None):
                raise self._refusal(extra, "a second YAML document starts here; keep one")
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or str(error).split("\n")[0]
            line = mark.line + 1 if mark else 1
            near = "\n".join(text.split("\n")[max(line - 2, 0) : line])
            hint = next((f"; {hint}" for sign, hint in _HINTS.items() if re.search(sign, near, re.MULTILINE)), "")
            raise InputError(f"{path}:{line}: not valid YAML: {problem}{hint}") from None

    def error(self, spec_error: SpecError) -> InputError:
        return InputError(f"{self.path}:{self.line_of(spec_error.path)}: {describe(spec_error)}")

    def line_of(self, path: KeyPath) -> int:
        """The line of a place, or of the nearest one around it."""
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path, 1)

    def _refusal(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self.path}:{event.start_mark.line + 1}: {problem}")

    def _value(self, event: Any, path: KeyPath) -> Json:
        self.lines.setdefault(path, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if len(path) > MAX_DEPTH:
            raise self._refusal(event, f"nested more than {MAX_DEPTH} levels deep")
        if event.tag not in (None, "!", _TAG + "str", _TAG + "seq", _TAG + "map"):
            raise self._refusal(event, f"the tag {event.tag} is not supported; write plain data")
        start = self._size
        self._size += 1
        value: Json
        if isinstance(event, yaml.ScalarEvent):
            value = self._text(event) if event.style or event.tag else _plain_scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, (*path, len(value))))
        else:
            value = self._mapping(path)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - start
        return value

    def _mapping(self, path: KeyPath) -> Json:
        fields: dict[str, Json] = {}
        merged: dict[str, Json] = {}
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self._refusal(key, "a key must be text; put quotes around a value that starts with { or [")
            if (name := self._text(key)) in fields:
                raise self._refusal(key, f"the key {name!r} appears twice")
            self.lines[(*path, name)] = key.start_mark.line + 1 if key.start_mark else 1
            value = self._value(next(self._events), (*path, name))
            if name != "<<" or key.style:
                fields[name] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self._refusal(key, "<< merges mappings; put quotes around it to use it as a key")
                merged |= {k: v for k, v in source.items() if k not in merged}
        return merged | fields if merged else fields

    def _text(self, event: Any) -> str:
        text: str = event.value
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass") if self._surrogates else text

    def _alias(self, event: Any) -> Json:
        if event.anchor not in self._anchors:
            raise self._refusal(event, f"the alias *{event.anchor} has no anchor before it")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIAS_VALUES:
            raise self._refusal(event, f"aliases expand to more than {MAX_ALIAS_VALUES:,} values")
        return value


def scalar_tokens(text: str) -> list[Any]:
    """Each key and value of a valid document with its span and style, as `Document` reads them."""
    tokens = yaml.scan(text, yaml.SafeLoader if _SURROGATE_ESCAPE.search(text) else _Loader)
    return [token for token in tokens if isinstance(token, yaml.ScalarToken)]


def _plain_scalar(text: str) -> Json:
    if text in _WORDS:
        return _WORDS[text]
    if len(text) > 1000:
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) and math.isfinite(float(text)) else text


def describe(spec_error: SpecError) -> str:
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in spec_error.path).lstrip(".")
    return f"{place}: {spec_error.problem}" if place else spec_error.problem


def convert(data: Json, kind: type[T]) -> T:
    """`data` as a typed record. Raises `SpecError`, also for a key that the record lacks unless it starts with `x_`."""
    _refuse_unknown_keys(data, msgspec.inspect.type_info(kind), ())
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        path: list[Key] = []
        for name, index in re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", place):
            if index != "...":
                path.append(int(index) if index else name)
            elif (key := _failing_key(data, kind, path, str(error))) is not None:
                path.append(key)
        if re.fullmatch(r"Expected `str\b.*`, got `(int|float|bool)`", problem):
            problem += "; put quotes around it to make it text"
        raise SpecError(path, problem[0].lower() + problem[1:]) from None
    except UnicodeEncodeError as error:
        raise SpecError((), f"{error.object!r} holds half a character") from None


def _failing_key(data: Json, kind: type, path: Sequence[Key], message: str) -> str | None:
    """msgspec does not say which key of a mapping was wrong, so each is tried by itself."""
    for key, value in get_in(data, path, {}).items():
        try:
            msgspec.convert(set_in(data, path, {key: value}), kind)
        except msgspec.ValidationError as error:
            if str(error) == message:
                return str(key)
    return None


def _refuse_unknown_keys(data: Json, kind: msgspec.inspect.Type, path: KeyPath) -> None:
    match kind, data:
        case msgspec.inspect.StructType(fields=fields), dict():
            known = {field.encode_name: field.type for field in fields}
            for key, value in data.items():
                if key in known:
                    _refuse_unknown_keys(value, known[key], (*path, key))
                elif not str(key).startswith("x_"):
                    raise SpecError((*path, key), f"unknown key; {suggest(str(key), known)}")
        case msgspec.inspect.UnionType(types=options), _:
            for option in options:
                _refuse_unknown_keys(data, option, path)
        case msgspec.inspect.Metadata(type=inner), _:
            _refuse_unknown_keys(data, inner, path)
        case msgspec.inspect.ListType(item_type=item), list():
            for index, value in enumerate(data):
                _refuse_unknown_keys(value, item, (*path, index))
        case msgspec.inspect.DictType(value_type=item), dict():
            for key, value in data.items():
                _refuse_unknown_keys(value, item, (*path, key))
        case msgspec.inspect.LiteralType(values=choices), str() if data not in choices:
            raise SpecError(path, f"unknown value {data!r}; {suggest(data, map(str, choices))}")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, value: str) -> yaml.Node:
        if "\x85" in value or "\u2028" in value or "\u2029" in value:  # YAML would read these as line ends
            return self.represent_scalar(_TAG + "str", value, '"')
        if value == "\n" or value.endswith("\n\n"):  # as a block, it would take in the blank lines that follow it
            return self.represent_scalar(_TAG + "str", value, '"')
        style = "|" if "\n" in value else "'" if _plain_scalar(value) is not value or value == "<<" else None
        # Inside single quotes, each quote of an expression would be doubled.
        if style is None and "'" in value and not set('"\\') & set(value) and not self._is_plain(value):
            style = '"'
        return self.represent_scalar(_TAG + "str", value, style)

    def _is_plain(self, value: str) -> bool:
        return bool(self.analyze_scalar(value).allow_block_plain)

    def sequence(self, value: list[Json]) -> yaml.Node:
        short = all(not isinstance(item, dict | list) for item in value) and len(str(value)) < 80
        return self.represent_sequence(_TAG + "seq", value, flow_style=short)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.sequence)
_Dumper.add_representer(FrozenList, _Dumper.sequence)
_Dumper.add_representer(FrozenDict, _Dumper.represent_dict)


def to_yaml(data: Json) -> str:
    """YAML that `Document` reads back as `data`."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)

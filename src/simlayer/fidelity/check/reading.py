"""The recordings in short, for whoever is about to write the tools: examples of replies, and episodes step by step."""

import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Final

from simlayer.core.compare.rules import reply_data
from simlayer.core.errors import InputError, suggest
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.phrasing import counted
from simlayer.fidelity.check.misses import clip
from simlayer.fidelity.check.report import CheckReport, Example
from simlayer.fidelity.check.shapes import named_records, typed_paths
from simlayer.storage.files import PathLike
from simlayer.world.folder import read_folder

STARTS: Final = {
    "own": "Each episode starts from a state of its own.",
    "reset": "Each episode starts from state.json.",
    "shared": "The episodes ran one after another on one back end, and the first starts from state.json.",
}

_REPLY_LENGTH = 6000  # characters; a policy may hold the rules of the other tools
_STEP_LENGTH = 240
_RECORD_LENGTH = 600
_LIST_ITEMS = 3  # more are shown only if they have a new shape
_FEWEST_FIELDS = 4  # of an object that is worth shortening
_OLDER_RECORDS = 20


def examples_text(report: CheckReport) -> str:
    """Each recorded tool's description and arguments, with one example of each kind of reply and each error."""
    lines, arguments, shapes = [STARTS[report.start]], dict[str, str](), set[frozenset[str]]()
    last: dict[tuple[str, ...], JsonObject] = {}
    for tool in [tool for tool in report.tools if tool.steps] or report.tools:
        lines += ["", f"## {tool.name}: {counted(tool.steps, 'recorded call')}"]
        lines += [clip(tool.description, 1000)] if tool.description else []
        lines += _arguments(tool.input_schema, tool.name, arguments)
        if tool.passed:
            lines.append(f"passed (calls: values): {', '.join(clip(f'{k} {v}', 300) for k, v in tool.passed.items())}")
        for example in tool.examples:
            lines += ["", *_example(example, shapes, last)]
    if older := report.older_records:
        lines += ["", f"## {counted(len(older), 'record')} that no recorded call made, as first shown"]
        lines += [f"{each.place}: {clip(_short(each.record, shapes), _STEP_LENGTH)}" for each in older[:_OLDER_RECORDS]]
        lines += [f"... and {len(older) - _OLDER_RECORDS:,} more with --json"] * (len(older) > _OLDER_RECORDS)
    return "\n".join(lines).strip()


def steps_text(folder: PathLike, pattern: str) -> str:
    """A line for each step of the episodes whose ids match, and for each starting record that a call first names."""
    contents, lines = read_folder(folder)[0], []
    episodes = [each for each in contents.recordings if each.id == pattern or fnmatchcase(each.id, pattern)]
    if not episodes:
        ids = [each.id for each in contents.recordings]
        raise InputError(f"no recorded episode is called {pattern!r}; {suggest(pattern, ids)}")
    shapes = set[frozenset[str]]()
    for episode in episodes:
        lines += ["", f"## {episode.id}"]
        shown = set[str]()
        for number, step in enumerate(episode.steps, 1):
            data = reply_data(step.observation)
            reply = clip(data if isinstance(data, str) else _short(data, shapes), _STEP_LENGTH)
            call = f"{number} {step.action.tool_id} {clip(_compact(step.arguments), _RECORD_LENGTH)}"
            lines.append(f"{call} -> {'error: ' * step.reply.is_error}{reply if step.is_truth else '(not known)'}")
            records = named_records(contents.state if episode.state is None else episode.state, step.arguments)
            lines += _records({path: record for path, record in records.items() if path not in shown})
            shown.update(records)
    return "\n".join(lines).strip()


def _example(example: Example, shapes: set[frozenset[str]], last: dict[tuple[str, ...], JsonObject]) -> Iterator[str]:
    """`last` has the last record that was shown with each list of fields. Only what differs from it is repeated."""
    yield f"{example.place}, like {example.count - 1:,} more: {clip(_compact(example.arguments), 1000)}"
    for path, record in example.records.items():
        earlier, last[tuple(record)] = last.get(tuple(record)), record
        if earlier is None:
            yield from _records({path: record})
        elif changed := {name: value for name, value in record.items() if value != earlier[name]}:
            yield f"  at the start, {path} is like the last one but for {clip(_compact(changed), _STEP_LENGTH)}"
    text = _short(data, shapes) if isinstance(data := reply_data(example.reply), dict | list) else example.reply
    yield block("error:" if example.is_error else "reply:", text, _REPLY_LENGTH)


def _records(records: JsonObject) -> list[str]:
    return [f"  at the start, {path} = {clip(_compact(record), _RECORD_LENGTH)}" for path, record in records.items()]


def _arguments(schema: Json, tool: str, described: dict[str, str]) -> list[str]:
    """A line for each argument; `*` marks a required one. `described` has the tool that first had each line."""
    if not isinstance(schema, dict) or not isinstance(fields := schema.get("properties"), dict):
        return [f"schema: {clip(_compact(schema), 3000)}"] if schema else []
    lines, repeated = [], dict[str, list[str]]()
    for name, field in fields.items():
        name += "*" * (isinstance(required := schema.get("required"), list) and name in required)
        rest = dict(field) if isinstance(field, dict) else {}
        parts = [str(rest.pop("type", "")), str(rest.pop("description", "")), _compact(rest) if rest else ""]
        line = f"  {name}: {clip('; '.join(filter(None, parts)), 1000)}"
        if (first := described.setdefault(line, tool)) == tool:
            lines.append(line)
        else:
            repeated.setdefault(first, []).append(name)
    lines += [f"  {', '.join(names)}: as in {first}" for first, names in repeated.items()]
    others = {k: v for k, v in schema.items() if k not in ("type", "properties", "required", "$schema", "title")}
    return lines + [f"  {clip(_compact(others), 3000)}"] * bool(others)


def _short(data: Json, shapes: set[frozenset[str]], is_inner: bool = False) -> str:
    """JSON in which an inner object has only its first fields if one of the same shape is among `shapes`."""
    if isinstance(data, list):
        texts = [_short(item, shapes, True) for item in data]
        kept = [text for at, text in enumerate(texts) if at < _LIST_ITEMS or not text.endswith(",...}")]
        return f"[{','.join(kept + [f'... {len(texts) - len(kept)} more'] * (len(kept) < len(texts)))}]"
    if not isinstance(data, dict):
        return _compact(data)
    shape = frozenset(typed_paths(data))
    is_repeat = is_inner and len(data) >= _FEWEST_FIELDS and shape in shapes
    shapes.add(shape)
    fields = [f"{_compact(key)}:{_short(data[key], shapes, True)}" for key in list(data)[: 2 if is_repeat else None]]
    return f"{{{','.join(fields + ['...'] * is_repeat)}}}"


def _compact(data: Json) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def block(label: str, text: str, length: int | None) -> str:
    """A reply as it is spelled, below its label if it has several lines."""
    if length is not None and len(text) > length:
        text = f"{text[:length]}... ({len(text):,} characters)"
    return f"{label}\n{text}" if "\n" in text else f"{label} {text or '(empty)'}"

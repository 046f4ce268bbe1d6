"""Inferring an API's routes from all its traffic: which segments of its paths are values, and which are fixed words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from urllib.parse import unquote

from msgspec.structs import replace

from simlayer.core.http import Routes, is_route, parse_reply, route_tool
from simlayer.core.http.messages import typed
from simlayer.core.http.paging import with_offsets
from simlayer.core.http.routes import looks_like_id, parameters_of, segments_of, target_of, template_of
from simlayer.core.jsontext import Json, JsonObject, dumps
from simlayer.core.records import Episode, Step, Tool, tool_id
from simlayer.core.state import leaves
from simlayer.learn.update.edits import Kept
from simlayer.world.spec import WorldSpec

_ALIKE = 4  # so many words in one place that are read alike are values, even if no reply shows them
_LONGEST_EXAMPLE = 500  # bytes
_IDENTIFYING = re.compile(r"(?:id|name|slug|key|login|handle|code|email|sku|ref|sha|path|tag)$", re.IGNORECASE)


class _Exchange:
    def __init__(self, step: Step) -> None:
        self.server, self.failed = step.server, step.reply.failed
        self.method, path, self.query = target_of(step.action)
        self.segments = segments_of(path)
        self.template: list[str | None] = list(self.segments)
        reply = parse_reply(step.reply)
        self.sent = {name: step.arguments[name] for name in ("body", "headers") if name in step.arguments}
        self.status, self.body = reply.status, reply.body
        shown = [] if self.failed else [*leaves([reply.body, step.arguments.get("body")])]
        self.fields = {(str(path[-1]), value) for path, value in shown if type(value) in (str, int)}
        self.names = {value for field, value in self.fields if _IDENTIFYING.search(field)}
        self.names.add(
            unquote(str(reply.headers.get("location", "")).rpartition("/")[2]) if reply.status == 201 else ""
        )

    def ends_at(self, position: int) -> bool:
        return not any(self.segments[position + 1 :])


def settle_routes(files: list[list[Episode]], kept: Kept, code: bytes) -> list[list[Episode]]:
    """The episodes of each file, with every request as a call of its route, and the routes among their tools.

    Routes are inferred anew each time, since later traffic may show a word to be a value. Those stay that a spec or a
    person described, or that `code`, a written rule or a task names.
    """
    episodes = [episode for found in files for episode in found]
    if not any(is_route(step.tool) for episode in episodes for step in episode.steps):
        return files
    named = [tool for episode in episodes for tool in episode.tools or () if tool.get("description")]
    if kept.spec is not None:
        theirs = kept.written(kept.spec)
        text = code + dumps([theirs, [rule for rule in kept.spec.rules if rule.written()]])
        named += [tool for tool in kept.spec.tools if f'{tool["name"]}"'.encode() in text.replace(b"'", b'"')]
    tools = list({tool_id(tool): tool for tool in named if is_route(tool["name"])}.values())
    tools += infer_routes(episodes, tools)
    routes = Routes(tools)
    kept.declared = _without_routes(kept.declared)
    if kept.spec is not None and (gone := Routes(kept.spec.tools).names - routes.names):
        kept.spec = _without_tools(kept.spec, gone)

    def settled(episode: Episode) -> Episode:
        if not any(is_route(step.tool) for step in episode.steps):
            return replace(episode, tools=_without_routes(episode.tools or ()) or None)
        return replace(routes.routed_episode(episode), tools=[*_without_routes(episode.tools or ()), *tools])

    return [list(map(settled, found)) for found in files]


def _without_routes(tools: Sequence[Tool]) -> list[Tool]:
    return [tool for tool in tools if not is_route(tool["name"])]


def _without_tools(spec: WorldSpec, names: Set[str]) -> WorldSpec:
    """`spec` less these tools and what was learned about them."""
    ids = {tool_id(tool) for tool in spec.tools if tool["name"] in names}
    behavior = {
        tool: replace(own, depends_on={writer: how for writer, how in own.depends_on.items() if writer not in ids})
        for tool, own in spec.behavior.items()
        if tool not in ids
    }
    return replace(
        spec,
        tools=[tool for tool in spec.tools if tool_id(tool) not in ids],
        rules=[rule for rule in spec.rules if rule.tool not in ids],
        generated=spec.generated
        and ({k: entry for k, entry in spec.generated.items() if entry.tool not in ids} or None),
        behavior=behavior,
    )


def infer_routes(episodes: Sequence[Episode], named: Sequence[Tool] = ()) -> list[Tool]:
    """The routes of the requests that none of the `named` ones fits."""
    known, by_server = Routes(named), defaultdict(list)
    steps = (step for episode in episodes for step in with_offsets(episode.steps))
    for step in (step for step in steps if is_route(step.tool) and step.is_truth):
        if known.find(*target_of(step.action)[:2], step.server) is None:
            by_server[step.server].append(_Exchange(step))
    tools = []
    for server, exchanges in by_server.items():
        _find_values(exchanges, 0)
        by_route = defaultdict(list)
        for each in exchanges:
            by_route[f"{each.method} {template_of(each.template)}"].append(each)
        texts = _numbers_in_texts(exchanges)
        for name, found in by_route.items():
            if parameters_of(name) or any(each.status not in (404, 405) for each in found):
                tools.append(route_tool(name, _schemas(name, found, texts), server))
    return tools


def _find_values(exchanges: list[_Exchange], position: int) -> None:
    """Mark the values at `position` and beyond, in paths that agree up to there."""
    by_word = defaultdict(list)
    for each in exchanges:
        if position < len(each.segments):
            by_word[each.segments[position]].append(each)
    listed = {name for each in exchanges if each.ends_at(position - 1) for name in each.names}
    values = {word for word, own in by_word.items() if _is_value(word, own, position, listed)}
    if position and exchanges[0].template[position - 1] is not None:
        values |= _read_alike(by_word, position)
    if values:
        usual = {_rest(each, position) for word in values for each in by_word[word]}
        values |= {word for word, own in by_word.items() if word and _could_be_value(own, position, usual)}
    with_value = [each for word, own in by_word.items() if word in values for each in own]
    for each in with_value:
        each.template[position] = None
    for group in (with_value, *(own for word, own in by_word.items() if word not in values)):
        if group:
            _find_values(group, position + 1)


def _is_value(word: str, own: list[_Exchange], position: int, listed: set[Json]) -> bool:
    """By its look, or because it identifies something that the API shows here. What takes a POST is a collection."""
    if looks_like_id(word, position):
        return True
    if not word or any(each.method == "POST" and each.ends_at(position) and not each.failed for each in own):
        return False
    name = unquote(word)
    if position == 0:  # the root often names the API, or lists its collections
        return any(name in each.names and each.ends_at(0) and isinstance(each.body, dict) for each in own)
    return name in listed or any(name in each.names for each in own)


def _read_alike(by_word: dict[str, list[_Exchange]], position: int) -> set[str]:
    """The words whose GET gives the same form of reply as that of several others, as the keys of a store do."""
    by_form = defaultdict(set)
    for word, own in by_word.items():
        for each in own:
            if word and each.method == "GET" and each.ends_at(position) and not each.failed:
                by_form[_form(each.body)].add(word)
    return {word for form, words in by_form.items() if form and len(words) >= _ALIKE for word in words}


def _form(body: Json) -> frozenset[str]:
    """Empty for a reply that has a list, since every collection may be listed alike."""
    if not isinstance(body, dict | list):
        return frozenset([type(body).__name__])
    has_list = isinstance(body, list) or any(isinstance(value, list) for value in body.values())
    return frozenset(() if has_list else body)


def _rest(exchange: _Exchange, position: int) -> tuple[str, ...]:
    return (exchange.method, *exchange.segments[position + 1 : position + 2])


def _could_be_value(own: list[_Exchange], position: int, usual: set[tuple[str, ...]]) -> bool:
    """Beside known values, a word is one too if it was only refused, only written, or used just as they are."""
    if all(each.failed for each in own):
        return position > 0
    return all(
        each.failed
        or (_rest(each, position) in usual and (each.method not in ("GET", "POST") or not each.ends_at(position)))
        for each in own
    )


def _numbers_in_texts(exchanges: list[_Exchange]) -> set[tuple[str, Json]]:
    """The fields that hold a number as text, with that text."""
    fields = {field for each in exchanges for field in each.fields}
    return {(name, value) for name, value in fields if isinstance(value, str) and typed(value) != value}


def _schemas(name: str, exchanges: list[_Exchange], texts: set[tuple[str, Json]]) -> JsonObject:
    """An argument is text if it is not always a number, or if the API's own fields have such numbers as text."""
    as_text: Counter[str] = Counter()
    schemas: JsonObject = {}
    text_ids = {value for field, value in texts if field.lower().endswith("id")}
    for each in exchanges:
        numbers = {value for _, value in each.fields if type(value) is int}
        for argument, value in _given(name, each):
            schemas[argument] = {}
            if not each.failed:
                is_id = argument in parameters_of(name) and value in text_ids and typed(value) not in numbers
                as_text[argument] += typed(value) == value or is_id or (argument, value) in texts
    repeated = {key for each in exchanges for key, count in Counter(k for k, _ in each.query).items() if count > 1}
    schemas |= {key: {"type": "string"} for key in schemas if as_text[key] and key not in repeated}
    for key, value in (part for each in exchanges if not each.failed for part in each.sent.items()):
        schemas.setdefault(key, {"examples": [value]} if len(dumps(value)) <= _LONGEST_EXAMPLE else {})
    return schemas


def _given(name: str, exchange: _Exchange) -> Iterator[tuple[str, str]]:
    in_path = (unquote(word) for word, kept in zip(exchange.segments, exchange.template, strict=True) if kept is None)
    yield from zip(parameters_of(name), in_path, strict=True)
    yield from ((key, value) for key, value in exchange.query if key not in ("body", "headers", *parameters_of(name)))

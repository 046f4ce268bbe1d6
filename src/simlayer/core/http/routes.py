"""Routes: the tool that a path belongs to, and the arguments that a path and its query give."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from os.path import commonprefix
from urllib.parse import parse_qsl, quote, unquote

from msgspec.structs import replace

from simlayer.core.http.bodies import grouped, ungrouped
from simlayer.core.http.messages import Query, typed, untyped
from simlayer.core.http.paging import with_offsets
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Action, Episode, Step, Tool

_ROUTE = re.compile(r"[A-Z][A-Z-]* /\S*")
_PARAMETER = re.compile(r"\{(\+?)([^{}/]+)\}")  # with the plus, its value may hold slashes
_READING_METHODS = ("GET", "HEAD", "OPTIONS", "PROPFIND", "REPORT", "QUERY", "SEARCH")
_NOT_OF_THE_URL = ("body", "headers")
_VERSION = re.compile(r"v\d[\w.]*|\d+\.\d+|\d{4}-\d\d(?:-\d\d)?")
_GENERATED = re.compile(r"-?\d+|.*(?:\d.*\d.*\d|\d[A-Za-z]+\d|[-_]\d|[@%]).*")


def is_route(name: str) -> bool:
    """Whether a tool with this name is an HTTP route."""
    return _ROUTE.fullmatch(name) is not None


def is_reading_route(name: str) -> bool:
    return name.partition(" ")[0] in _READING_METHODS


def route_tool(name: str, properties: JsonObject | None = None, server: str | None = None) -> Tool:
    """The definition of a route. `properties` are the schemas of its arguments; only the path's are required."""
    in_path = parameters_of(name)
    schema = {"type": "object", "properties": {key: {} for key in in_path} | (properties or {})}
    schema |= {"required": list(in_path)} if in_path else {}
    return {"name": name, **({"server": server} if server else {}), "description": "", "inputSchema": schema}


@lru_cache(maxsize=4096)
def parameters_of(name: str) -> tuple[str, ...]:
    return tuple(parameter for _, parameter in _PARAMETER.findall(name))


def segments_of(path: str) -> list[str]:
    """A path's segments, each in one spelling however the client encoded it."""
    return [_encoded(unquote(segment)) for segment in path.split("/")[1:]] or [""]


def looks_like_id(segment: str, position: int) -> bool:
    """Whether a segment, with no other traffic to go by, is a value and not a fixed word."""
    return _GENERATED.fullmatch(segment) is not None and not (position < 3 and _VERSION.fullmatch(segment))


def template_of(segments: Sequence[str | None]) -> str:
    """A path with a parameter for each `None`: `{id}` at its end, and elsewhere named after the word before it."""
    parts, noun = [], "path"
    for position, segment in enumerate(segments, 1):
        if segment is not None:
            noun = re.sub(r"(?<![su])s$", "", re.sub(r"ies$", "y", re.sub(r"\W", "_", segment))) or noun
        else:
            stem = "id" if position == len(segments) else f"{noun}_id"
            names = (f"{{{stem}{number if number > 1 else ''}}}" for number in range(1, position + 1))
            segment = next(name for name in names if name not in parts)
        parts.append(segment)
    return "/" + "/".join(parts)


def target_of(action: Action) -> tuple[str, str, Query]:
    """The method, path and query of a call of a route."""
    method, _, template = action.tool.partition(" ")
    template, _, written = template.partition("?")
    arguments, in_path = action.arguments, parameters_of(template)

    def value(found: re.Match[str]) -> str:
        return _encoded(untyped(arguments.get(found[2])), "/" if found[1] else "")

    rest = {name: item for name, item in arguments.items() if name not in in_path and name not in _NOT_OF_THE_URL}
    query = [(name.removeprefix("?"), untyped(item)) for name, item in ungrouped(rest)]
    return method, _PARAMETER.sub(value, template), [*parse_qsl(written, keep_blank_values=True), *query]


class Route:
    def __init__(self, tool: Tool) -> None:
        self.name: str = tool["name"]
        self.server: str | None = tool.get("server")
        self.method, _, self.template = self.name.partition(" ")
        self.parameters = parameters_of(self.template)
        self._schemas = as_object(as_object(tool.get("inputSchema")).get("properties"))
        pieces = _PARAMETER.split(self.template)
        fixed = (re.escape("/".join(segments_of(f"/{piece}"))) for piece in pieces[::3])
        holes = ("(.+)" if plus else "([^/]+)" for plus in pieces[1::3])
        self.pattern = "".join(piece + next(holes, "") for piece in fixed)

    @property
    def vagueness(self) -> list[int]:
        """A route with a fixed word comes before one with a parameter in that place."""
        segments = self.template.split("/")
        ranks = [("{" in each) + bool(_PARAMETER.fullmatch(each)) + 2 * ("{+" in each) for each in segments]
        return [*ranks, 5]

    def arguments(self, in_path: Iterable[str], query: Query) -> JsonObject:
        values = (unquote(value) for value in in_path)
        found = {name: self._value(name, value) for name, value in zip(self.parameters, values, strict=True)}
        for name, value in grouped(query).items():
            taken = name in self.parameters or name in _NOT_OF_THE_URL or name.startswith("?")
            key = f"?{name}" if taken else name
            found[key] = self._value(key, value)
        return found

    def _value(self, name: str, given: str | list[str]) -> Json:
        schema = as_object(self._schemas.get(name))
        if "array" in _types(schema):
            items = given if isinstance(given, list) else given.split(",")
            return [_as_declared(item, as_object(schema.get("items"))) for item in items]
        return (
            [_as_declared(item, schema) for item in given] if isinstance(given, list) else _as_declared(given, schema)
        )


class Routes:
    """The routes among some tools."""

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        routes = sorted((Route(tool) for tool in tools if is_route(tool["name"])), key=lambda route: route.vagueness)
        self._by_method: dict[str, list[Route]] = {}
        for route in routes:
            self._by_method.setdefault(route.method, []).append(route)
        self._fitting = lru_cache(maxsize=1024)(self._all_fitting)
        self.names = frozenset(route.name for route in routes)
        # The paths that every route is below, such as `/api` and `/api/v1`.
        shared = commonprefix([route.template.partition("{")[0] + "/" for route in routes])  # noqa: RUF071
        self.bases = [shared[:at] for at, character in enumerate(shared) if at and character == "/"]

    def __bool__(self) -> bool:
        return bool(self.names)

    def find(self, method: str, path: str, server: str | None = None) -> tuple[Route, Sequence[str]] | None:
        """The route of a path, and the values of its parameters. A route with no server is any server's."""
        found = self._fitting(method, "/" + "/".join(segments_of(path)))
        return next((each for each in found if server is None or each[0].server in (None, server)), None)

    def call(self, method: str, path: str, query: Query, rest: Mapping[str, Json], server: str | None) -> Action:
        """A call of the path's route. A path that has none gets one that is guessed from it alone."""
        if (found := self.find(method, path, server)) is None:
            segments = segments_of(path)
            ids = {at: segment for at, segment in enumerate(segments) if looks_like_id(segment, at)}
            template = template_of([None if at in ids else segment for at, segment in enumerate(segments)])
            found = Route({"name": f"{method} {template}", "server": server}), list(ids.values())
        route, in_path = found
        return Action(route.name, {**route.arguments(in_path, query), **rest}, route.server)

    def routed(self, action: Action) -> Action:
        """The same request as a call of one of these routes, if one fits. Any other call is returned as it is."""
        if not self.names or not is_route(action.tool) or set(parameters_of(action.tool)) - action.arguments.keys():
            return action
        method, path, query = target_of(action)
        if self.find(method, path, action.server) is None:
            return action
        rest = {name: action.arguments[name] for name in _NOT_OF_THE_URL if name in action.arguments}
        return self.call(method, path, query, rest, action.server)

    def routed_step(self, step: Step) -> Step:
        """A step that was recorded under other routes, under these."""
        if not self.names or (action := self.routed(step.action)) == step.action:
            return step
        return replace(step, tool=action.tool, arguments=action.arguments, server=action.server)

    def routed_episode(self, episode: Episode) -> Episode:
        return (
            replace(episode, steps=list(map(self.routed_step, with_offsets(episode.steps)))) if self.names else episode
        )

    def _all_fitting(self, method: str, path: str) -> list[tuple[Route, Sequence[str]]]:
        routes = self._by_method.get(method, ())
        return [(route, found.groups()) for route in routes if (found := _compiled(route.pattern).fullmatch(path))]


_compiled = lru_cache(maxsize=8192)(re.compile)


def _encoded(text: str, safe: str = "") -> str:
    return quote(text, safe=f"@:,;=+$!*'(){safe}", errors="replace")


def _types(schema: JsonObject) -> list[Json]:
    return kind if isinstance(kind := schema.get("type"), list) else [kind]


def _as_declared(text: str, schema: JsonObject) -> Json:
    if "string" in _types(schema):
        return text
    return float(text) if "number" in _types(schema) and re.fullmatch(r"-?\d{1,15}\.\d+", text) else typed(text)

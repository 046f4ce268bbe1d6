"""A REST call in a user's words, and its reply without the status and headers: `delete comment 2 of post 7`."""

import random
import re
from collections.abc import Collection
from http import HTTPStatus

from msgspec import Struct

from simlayer.core.english import indefinite, plural, singular
from simlayer.core.http.routes import is_reading_route, parameters_of
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.invent.variants.phrases import Aliases, describe_details, describe_thing, describe_value, label, synonym
from simlayer.invent.variants.playing import PlayedCall, content_of
from simlayer.tasks.calls import value_of
from simlayer.world.dependence import has_write_verb

_TOWARD = {"create": "for", "add": "to"}
_WRAPPERS = ("data", "fields", "item", "items", "result", "results", "value")  # keys that say nothing of what they hold


class _Resource(Struct):
    """A fixed word of a path, and the values of the parameters that follow it."""

    name: str
    values: list[Json]

    def described(self, aliases: Aliases) -> str:
        value = self.values[0] if len(self.values) == 1 else "/".join(map(str, self.values))
        return describe_thing(singular(self.name), value, aliases)


def clause(move: PlayedCall, rng: random.Random, aliases: Aliases) -> str:
    """As `phrases.clause`. An alias stands for the path's last value only, since other numbers may equal it."""
    resources, verb = _resources(move), _verb(move)
    last, named = resources[-1], [resource for resource in resources if resource.values]
    path = " of ".join(resource.described(aliases if resource is named[-1] else {}) for resource in reversed(named))
    if verb is None:
        parts = [last.name, path]
    elif last.values:
        parts = [synonym(verb, rng), path]
    else:
        thing = indefinite(singular(last.name)) if verb in _TOWARD else f"the {last.name}"
        parts = [synonym(verb, rng), thing, path and f"{_TOWARD.get(verb, 'of')} {path}"]
    if apart := _words_apart(move.call.tool, move.after.world.toolbox.routes.names):
        parts.append(f"under {describe_value(apart, {})}")
    of_texts = {name: alias for name, alias in aliases.items() if not name.isdecimal()}
    return " ".join(filter(None, [*parts, describe_details(_given(move), rng, of_texts)]))


def _verb(move: PlayedCall) -> str | None:
    """`None` if the path ends with its own, as `POST /orders/{id}/cancel` and `POST /createUser` do."""
    method, last = move.call.tool.partition(" ")[0], _resources(move)[-1]
    is_collection = not last.values and singular(last.name) != last.name
    is_created = as_object(value_of(move.reply)).get("status") == HTTPStatus.CREATED
    if is_reading_route(move.call.tool):
        return "list" if is_collection else "get"
    if method == "POST" and not last.values:
        if not move.changes or (" " in last.name and has_write_verb({"name": last.name})):
            return None
        return "create" if is_created else "add" if is_collection or move.minted else None
    if is_created and method != "PATCH":
        return "create"
    return {"DELETE": "delete", "PUT": "replace"}.get(method, "update")


def subject_of(move: PlayedCall) -> str:
    """The kind of thing that the last value in a call's path names, or else that the path ends with."""
    resources = _resources(move)
    return singular(next((each for each in reversed(resources) if each.values), resources[-1]).name)


def records_in(move: PlayedCall) -> Json:
    """A reply's body, with a list of records under their kind's name, and one record without its wrapper."""
    body, kind = content_of(move.call, move.reply), plural(singular(_resources(move)[-1].name))
    for key in (*_WRAPPERS, singular(kind)):
        if isinstance(body, dict) and "id" not in body and isinstance(body.get(key), dict | list):
            body = body[key]
    return {kind: body} if isinstance(body, list) else body


def _resources(move: PlayedCall) -> list[_Resource]:
    resources = [_Resource("item", [])]
    for segment in _segments(move.call.tool):
        if names := parameters_of(segment):
            resources[-1].values += [move.call.arguments.get(name) for name in names]
        if fixed := label(re.sub(r"\{[^}]*\}|\.json$", "", segment).strip(":.")):  # `{id}:cancel` has both
            resources.append(_Resource(fixed, []))
    return resources


def _segments(route: str) -> list[str]:
    return [segment for segment in route.partition(" ")[2].partition("?")[0].split("/") if segment]


def _words_apart(route: str, routes: Collection[str]) -> list[str]:
    """The fixed words that tell a route from others that would be worded alike, such as `v2` or `admin`."""

    def parts(name: str) -> tuple[list[str], list[str]]:
        """What the wording shows, and the other segments."""
        segments = ["{}" if parameters_of(segment) else segment for segment in _segments(name)]
        is_shown = ["{}" in segments[at : at + 2] or at == len(segments) - 1 for at in range(len(segments))]
        return (
            [name.partition(" ")[0], *(each for each, shown in zip(segments, is_shown, strict=True) if shown)],
            [each for each, shown in zip(segments, is_shown, strict=True) if not shown],
        )

    shown, others = parts(route)
    alike = [rest for same, rest in map(parts, routes) if same == shown]
    return [word for word in others if not all(word in rest for rest in alike)]


def _given(move: PlayedCall) -> JsonObject:
    """The query, the body's fields, and the headers."""
    call = move.call
    rest = {name: value for name, value in call.arguments.items() if name not in parameters_of(call.tool)}
    body = rest.get("body")
    if isinstance(body, dict) and len(body) == 1:
        ((key, inner),) = body.items()
        if isinstance(inner, dict) and key in (*_WRAPPERS, singular(_resources(move)[-1].name)):
            body = inner
    others = {name: value for name, value in rest.items() if name != "body"}
    return body | others if isinstance(body, dict) and body.keys().isdisjoint(others) else rest

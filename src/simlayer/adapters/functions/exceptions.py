"""An exception as an error reply, and an error reply as the exception that the function would have raised.

The reply is `Class: message`, or if there is more to keep, `{"exception": "Class", "message": ..., ATTRIBUTE: ...}`.
A fault that is worded after such a reply has `like` in place of `exception`.

A reply is untrusted text. It can only choose among classes that are loaded already, and the only constructors that
run are those of classes which the function's own code names. Any other class gets its attributes as plain data.
"""

import builtins
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from types import MemberDescriptorType
from typing import Any

from simlayer.adapters.functions.client_errors import (
    client_among,
    describe_exchange,
    package_of,
    rebuild_exchange,
)
from simlayer.adapters.functions.raised_classes import (
    STATUS_NAMES,
    client_timeout,
    failure_classes,
    general_class,
    has_status,
    is_for_model,
    stored_names,
)
from simlayer.adapters.functions.values import as_json, as_type, namespace_of, type_hints
from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject, as_object
from simlayer.faults.http import phrase_of
from simlayer.faults.wording import fault_kind_in, status_for

_OWN_FIELDS = ("exception", "like", "message", "args")
_MESSAGE_NAMES = ("message", "msg", "detail", "reason", "text", "error", "description")
_BUILT_IN = {"timeout": TimeoutError, "auth_expired": PermissionError, "permission_denied": PermissionError}
_STATUS = re.compile(r"\b(?:429|5[0-2]\d)\b")
_WAIT = re.compile(r"retry after (\d+) second", re.IGNORECASE)


class Exceptions:
    """Those of one function. `declared` are the classes that the user named for it."""

    def __init__(self, function: Callable[..., Any], declared: Sequence[type[Exception]] = ()) -> None:
        self._function, self._declared = function, list(declared)
        self._namespace = namespace_of(function)

    def describe(self, error: Exception) -> str:
        kind = type(error)
        is_plain = self._named(kind.__name__) is kind or package_of(kind) == "__main__"
        name = kind.__name__ if is_plain else f"{package_of(kind)}.{kind.__name__}"
        fields = {key: as_json(value) for key, value in _attributes(error)} | describe_exchange(error)
        args = as_json(error.args)
        message = fields.pop("message", str(args[0]) if len(error.args) == 1 else str(error))
        if args != [message] and (args or message):
            fields["args"] = args
        if not fields and isinstance(message, str):
            return f"{name}: {message}"
        own = {"exception": name, "message": message}
        return jsontext.dumps(own | fields | own).decode()

    def rebuild(self, text: str) -> Exception:
        if fields := as_object(jsontext.parsed(text)):
            if kind := self._find(fields.get("exception")):
                return self._fill(self._construct(kind, {"message": ""} | fields), fields)
            return self._failure(fields | {"message": fields.get("message", text)})
        name, _, message = text.partition(": ")
        if name != "Error" and (kind := self._find(name)):
            return self._fill(self._construct(kind, {"message": message}), {"message": message})
        return self._failure({"message": text.removeprefix("Error: ")})

    def _failure(self, fields: JsonObject) -> Exception:
        """For a reply that names no class: a fault, or an error that a person wrote."""
        message = str(fields["message"])
        # A status in bare words is what the model read in a log, so the function had caught the client's error.
        if fields.keys() == {"message"} and _STATUS.search(message):
            if told := next(filter(is_for_model, self._usual), None):
                return self._construct(told, fields)
        if fault_kind_in(message) == "timeout" and not self._declared and self._timeout:
            sent = rebuild_exchange(client_among([self._timeout]), {"request": fields.get("request")})
            return self._timeout("timed out", **sent)
        like = self._find(fields.get("like"))
        like = like and general_class(like)
        if like and not self._declared and (like in self._usual or not any(map(has_status, self._usual))):
            return self._construct(like, fields)
        if self._usual:
            return self._construct(self._usual[0], fields)
        return _BUILT_IN.get(fault_kind_in(message) or "", RuntimeError)(message)

    @cached_property
    def _usual(self) -> list[type[Exception]]:
        return [*self._declared, *failure_classes(self._function)]

    @cached_property
    def _timeout(self) -> type[Exception] | None:
        return client_timeout(self._function)

    def _named(self, name: str) -> type[Exception] | None:
        declared = (kind for kind in self._declared if kind.__name__ == name)
        kind = next(declared, None) or self._namespace.get(name) or vars(builtins).get(name)
        return kind if isinstance(kind, type) and issubclass(kind, Exception) else None

    def _is_named(self, kind: type[Exception]) -> bool:
        return self._named(kind.__name__) is kind or kind in self._usual

    def _find(self, name: object) -> type[Exception] | None:
        if not isinstance(name, str) or not re.fullmatch(r"[\w.]+", name):
            return None
        if kind := self._named(name):
            return kind
        package, bare = name.partition(".")[0] if "." in name else "", name.rpartition(".")[2]
        loaded = [kind for kind in _subclasses(Exception) if kind.__name__ == bare]
        nearby = {self._namespace.get("__name__", "").partition(".")[0], *map(package_of, self._namespace.values())}
        fitting = (kind for kind in loaded if package in ("", package_of(kind)))
        return max(fitting, key=lambda kind: package_of(kind) in nearby, default=None)

    def _construct(self, kind: type[Exception], given: JsonObject) -> Exception:
        """The constructor runs if it may, so that what it derives is right. Missing fields get likely values."""
        fields = _completed(given) if has_status(kind) or "like" in given else given
        if self._is_named(kind):
            with suppress(Exception):
                return self._call(kind, fields)
        known = {*given, *stored_names(kind)}
        return self._fill(_blank(kind), {name: value for name, value in fields.items() if name in known})

    def _call(self, kind: type[Exception], fields: JsonObject) -> Exception:
        values = dict.fromkeys(_MESSAGE_NAMES, fields["message"]) | self._values(kind, fields)
        _, *parameters = inspect.signature(kind.__init__).parameters.values()
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        if not named:
            exchange = {name: values.get(name) for name in ("request", "response") if _is_from_requests(kind)}
            return kind(fields["message"], **exchange)
        if len(named) == 1 and named[0].name not in values:
            return kind(fields["message"])
        wanted = [each.name for each in named if each.name in values or each.default is each.empty]
        return kind(**{name: values.get(name) for name in wanted})

    def _fill(self, error: Exception, fields: JsonObject) -> Exception:
        """Set the fields as plain data, so that no code of the class runs."""
        kind, args = type(error), fields.get("args")
        if isinstance(args, list) or "message" in fields:
            error.args = tuple(args) if isinstance(args, list) else (fields["message"],) * (fields["message"] != "")
        for name, value in self._values(kind, fields).items():
            member = inspect.getattr_static(kind, name, None)
            if name.startswith("_") or (name == "message" and name not in stored_names(kind)):
                continue
            if isinstance(member, MemberDescriptorType):
                with suppress(TypeError, AttributeError):
                    member.__set__(error, value)
            elif not callable(member):
                vars(error)[f"_{name}" if isinstance(member, property) else name] = value
        return error

    def _values(self, kind: type[Exception], fields: JsonObject) -> dict[str, Any]:
        hints = type_hints(kind.__init__) if self._is_named(kind) else {}
        values = {
            name: as_type(value, Any if isinstance(hints.get(name), str) else hints.get(name, Any))
            for name, value in fields.items()
            if name == "message" or name not in _OWN_FIELDS
        }
        if "status" in as_object(fields.get("response")) or "url" in as_object(fields.get("request")):
            if client := client_among([*kind.__mro__, *namespace_of(kind).values(), *self._namespace.values()]):
                with suppress(Exception):  # such as a URL that the client refuses
                    values |= rebuild_exchange(client, fields)
        return values


def _completed(fields: JsonObject) -> JsonObject:
    """With a status, a code, a response and a time to wait, from the message where they are missing."""
    message = str(fields["message"])
    response, kind = as_object(fields.get("response")), fault_kind_in(message)
    said = re.search(r"^\W*(?:HTTP |\w+ error ')?([45]\d\d)\b", message) or re.search(r"\b(50[0-4])\b", message)
    guessed = status_for(kind) if kind else 404 if re.search(r"(?i)not.found|\bno such\b", message) else 400
    given = [response.get("status"), *map(fields.get, (*STATUS_NAMES, "code")), said and int(said[1]), guessed]
    status = next(each for each in given if type(each) is int and 400 <= each < 600)
    response = {"status": status, "body": fields.get("body") or {"message": message}} | response
    fields = (
        dict.fromkeys(STATUS_NAMES, status) | {"code": kind or phrase_of(status).lower().replace(" ", "_")} | fields
    )
    if wait := _WAIT.search(message):
        fields["retry_after"] = int(wait[1])
        response["headers"] = as_object(response.get("headers")) | {"retry-after": int(wait[1])}
    return fields | {"response": response}


def _attributes(error: Exception) -> Iterator[tuple[str, Any]]:
    """The public ones, with those in slots, such as `errno`, and those that a property of the same name guards."""
    kind = type(error)
    for name, value in vars(error).items():
        guarded = name.startswith("_") and isinstance(inspect.getattr_static(kind, name[1:], None), property)
        if (guarded or not name.startswith("_")) and not (value is None and name.endswith(("request", "response"))):
            yield name.removeprefix("_"), value
    for name in dir(kind):
        if isinstance(inspect.getattr_static(kind, name), MemberDescriptorType) and name[0] != "_" and name != "obj":
            if (value := getattr(error, name, None)) is not None:
                yield name, value


def _is_from_requests(kind: type) -> bool:
    return "requests" in map(package_of, kind.__mro__)


def _blank(kind: type[Exception]) -> Exception:
    """An instance, or one of the built-in base if the class cannot be made without its own code."""
    base: Any = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    try:
        error: Exception = base.__new__(kind)
    except TypeError:
        return ValueError() if issubclass(kind, ValueError) else RuntimeError()
    if _is_from_requests(kind):
        vars(error).update(request=None, response=None)
    return error


def _subclasses(kind: type[Exception]) -> Iterator[type[Exception]]:
    for subclass in type.__subclasses__(kind):
        yield subclass
        yield from _subclasses(subclass)

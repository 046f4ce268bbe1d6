"""Which exception a function raises when the service behind it fails, as far as its source shows."""

import ast
import builtins
import inspect
import sys
import sysconfig
import textwrap
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any, Final

from simlayer.adapters.functions.client_errors import STATUS_ERRORS, client_among, package_of
from simlayer.adapters.functions.values import namespace_of

STATUS_NAMES: Final = ("status", "status_code", "http_status")

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_GENERAL = ("Error", "Exception", "ModelRetry", "ToolFailed")  # `SoldOut` is an answer, and no failure


def failure_classes(function: Callable[..., Any]) -> list[type[Exception]]:
    """Those that it and the user's code under it raise, likeliest first.

    First comes what an `except` block turns another error into, then a class with a status. Of the former, one that
    is meant for the model is the last that an error turns into. The built-in classes say that a call was wrong, so
    they count only in an `except` block.
    """
    raised = [(general_class(kind), translates) for kind, translates in _raised_by(function, None, set())]
    ranked = sorted(
        raised, key=lambda found: (not found[1], not (found[1] and is_for_model(found[0])), not has_status(found[0]))
    )
    found = [
        kind
        for kind, translates in ranked
        if has_status(kind) or (kind.__name__.endswith(_GENERAL) and (translates or kind.__module__ != "builtins"))
    ]
    return found or _nearby(function)


def client_timeout(function: Callable[..., Any]) -> type[Exception] | None:
    """The read timeout of the HTTP client that it calls, unless an `except` block may turn that into another error."""
    raised = list(_raised_by(function, None, set()))
    if any(translates for _, translates in raised):
        return None
    return next((kind for kind, _ in raised if kind.__name__ == "ReadTimeout"), None)


def general_class(kind: type[Exception]) -> type[Exception]:
    """`ApiError` for `NotFound(ApiError)`: the topmost base in its package, among those with a status if any has."""
    if package_of(kind) in (*STATUS_ERRORS, "builtins"):
        return kind
    own = [base for base in kind.__mro__ if issubclass(base, Exception) and package_of(base) == package_of(kind)]
    return ([base for base in own if has_status(base)] or own)[-1]


def is_for_model(kind: type) -> bool:
    """Whether a framework shows the model its message, and goes on."""
    return kind.__name__ in ("ModelRetry", "ToolFailed", "ToolException")


def has_status(kind: type) -> bool:
    if package_of(kind) in STATUS_ERRORS:
        return kind.__name__ == STATUS_ERRORS[package_of(kind)]
    return not stored_names(kind).isdisjoint([*STATUS_NAMES, "response"])


def stored_names(kind: type) -> set[str]:
    """The attributes that the constructors of a class mention."""
    codes = [getattr(vars(base).get("__init__"), "__code__", None) for base in kind.__mro__]
    return {name for code in codes if code for name in code.co_names} | set(getattr(kind, "__dataclass_fields__", ()))


def _nearby(function: Callable[..., Any]) -> list[type[Exception]]:
    """The classes with a status in its module, and in the user's modules that this imports from.

    A client that comes as an argument, such as `ctx.deps.client`, cannot be followed in the source.
    """
    values = list(namespace_of(function).values())
    homes = [sys.modules.get(each.__name__ if isinstance(each, ModuleType) else _module_of(each)) for each in values]
    for home in dict.fromkeys(homes):
        if (file := getattr(home, "__file__", None)) and not file.startswith(_LIBRARIES):
            values += vars(home).values()
    classes = (each for each in values if isinstance(each, type) and issubclass(each, Exception))
    return [general_class(kind) for kind in classes if has_status(kind)]


def _module_of(value: object) -> str:
    return (value if isinstance(value, type | FunctionType) else type(value)).__module__


def _raised_by(function: Any, owner: object, seen: set[object]) -> Iterator[tuple[type[Exception], bool]]:
    """Each class, and whether an `except` block raises it. `owner` is the `self` of a method."""
    owner = getattr(function, "__self__", owner)
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not inspect.isfunction(function) or function in seen:
        return
    if seen and function.__code__.co_filename.startswith(_LIBRARIES):
        return
    seen.add(function)
    try:
        nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))))
        scope = namespace_of(function) | dict(inspect.getclosurevars(function).nonlocals) | {"self": owner}
    except (OSError, SyntaxError, ValueError):
        return
    client = client_among([*(scope.get(name) for name in function.__code__.co_names), *scope.values()])
    handling = {inner for node in nodes if isinstance(node, ast.ExceptHandler) for inner in ast.walk(node)}
    for node in nodes:
        if isinstance(node, ast.Raise) and node.exc:
            if isinstance(kind := _value(node.exc, scope), type) and issubclass(kind, Exception):
                yield kind, node in handling
        elif isinstance(node, ast.Call):
            called = _value(node.func, scope)
            if inspect.isfunction(called) and not called.__code__.co_filename.startswith(_LIBRARIES):
                holder = _value(node.func.value, scope) if isinstance(node.func, ast.Attribute) else None
                yield from _raised_by(called, holder, seen)
            elif getattr(node.func, "attr", "") == "raise_for_status" and client:
                yield getattr(client, STATUS_ERRORS[client.__name__]), False
                yield client.ReadTimeout, False
            elif used := client_among([sys.modules.get(_module_of(called))]):
                yield used.ReadTimeout, False


def _value(node: ast.expr, scope: dict[str, Any]) -> Any:
    """What a dotted name stands for, without running anything. A call stands for what is called."""
    if isinstance(node, ast.Call):
        return _value(node.func, scope)
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_value(node.value, scope), node.attr, None)
    return scope.get(node.id, vars(builtins).get(node.id)) if isinstance(node, ast.Name) else None

"""Runs `tools.py` in this process, with its rights. A sandbox's child process uses it too."""

import inspect
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import msgspec

from simlayer.code.api import Context, Reply, ToolError, on_definition
from simlayer.code.branches import TRACE, instrument
from simlayer.code.checks import verdict_of
from simlayer.code.drafts import NotJson, finished, finished_reply
from simlayer.code.runner import CheckRequest, CodeError, Definition, Request, Result, Verdict
from simlayer.core.jsontext import Json, JsonObject


class _Trace(threading.local):
    """Notes the branches of this thread's run."""

    def __init__(self) -> None:
        self.add: Callable[[int], None] = set[int]().add


class InProcessRunner:
    """A `Runner`. `file` is the name that messages give."""

    def __init__(self, source: bytes, file: str) -> None:
        self.file = file
        self.definitions: list[Definition] = []
        self.functions: dict[tuple[str, str], Callable[..., Any]] = {}  # by kind and name
        self.module = module = ModuleType(f"simlayer_tools_{id(self):x}")
        self._trace, self._while_loading = _Trace(), set[int]()  # those branches are part of every run
        self._trace.add = self._while_loading.add
        # The standard output may be a server's connection to its client.
        vars(module).update({TRACE: self._trace, "print": _print_to_stderr})
        tree, _ = instrument(source, file)
        token = on_definition.set(self._define)
        sys.modules[module.__name__] = module  # `dataclasses` looks there
        try:
            exec(compile(tree, file, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise self.failure(error) from error
        finally:
            del sys.modules[module.__name__]
            on_definition.reset(token)

    def run(self, request: Request) -> Result:
        real, ctx, result = request.real, Context(request), Result(request.state, branches={*self._while_loading})
        kind = "tool" if real is None else "observer"
        function, arguments = self.functions[kind, request.name], msgspec.to_builtins(request.arguments)
        outer, self._trace.add = self._trace.add, result.branches.add
        try:
            if real is None:
                keep = _answer(function, ctx, arguments, result)
            else:
                function(ctx, arguments, real.text)
                keep = True
            result.used_state, result.unsure = "state" in vars(ctx), bool(ctx.unsure)
            if keep and result.used_state:
                result.state = _finished_state(ctx.state)
        except NotImplementedError:
            result.passed = True
        except (Exception, SystemExit) as error:
            raise self.failure(error, kind, request.name) from error
        finally:
            self._trace.add = outer
        return result

    def check(self, request: CheckRequest) -> Verdict:
        try:
            return verdict_of(self.functions[request.kind, request.name], request)
        except (Exception, SystemExit) as error:
            raise self.failure(error, request.kind, request.name) from error

    def failure(self, error: BaseException, kind: str = "", name: str = "") -> CodeError:
        """An exception from the file's code, at the innermost of its lines, or else at the function's definition."""
        steps = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in steps if frame.f_code.co_filename == self.file]
        lines = lines or [each.line for each in self.definitions if (each.kind, each.name) == (kind, name)]
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, NotJson):
            cause = error.describe("a value in the reply")
        elif isinstance(error, _Misuse):
            cause = str(error)
        elif isinstance(error, SyntaxError) and error.filename == self.file:  # as for `return` outside a function
            lines, cause = [error.lineno or 0], f"SyntaxError: {error.msg}"
        return CodeError(self.file, lines[-1] if lines else None, cause + (f" (in the {kind} {name})" if kind else ""))

    def _define(self, kind: str, name: str, function: Callable[..., Any], options: JsonObject) -> None:
        for earlier in self.definitions:
            if (earlier.kind, earlier.name) == (kind, name):
                raise _Misuse(f"the {kind} {name!r} is defined twice; the first is on line {earlier.line}")
        if inspect.iscoroutinefunction(function):
            raise _Misuse(f"the {kind} {name!r} must be a plain function, not `async`")
        lines = (line for frame, line in traceback.walk_stack(sys._getframe()) if frame.f_code.co_filename == self.file)
        self.definitions.append(Definition(kind, name, next(lines), options))
        self.functions[kind, name] = function


class _Misuse(Exception):
    """The file breaks a rule of the API."""


def _print_to_stderr(*values: object, **options: Any) -> None:
    partial(print, file=sys.stderr)(*values, **options)


def _answer(function: Callable[..., Any], ctx: Context, arguments: JsonObject, result: Result) -> bool:
    """Put the tool's reply in `result`. Returns whether its changes are to be kept."""
    keep = True
    try:
        value = function(ctx, arguments)
    except ToolError as error:
        if error.code is not None and type(error.code) is not int:
            raise _Misuse(f"an error's code is a whole number, not {error.code!r}") from None
        value, keep = Reply(error.message, structured=error.structured), error.keep_changes
        result.is_error, result.code = bool(error.is_error) or error.code is not None, error.code
    if isinstance(value, Reply):
        result.structured, result.content = finished_reply(value.structured), finished_reply(value.content)
        value = value.text
        if not isinstance(result.content, list | None) or not all(isinstance(b, dict) for b in result.content or ()):
            raise _Misuse("a reply's content is a list of MCP content blocks")
    result.text = str.__str__(value) if isinstance(value, str) else ctx.json(value)
    return keep


def _finished_state(state: Any) -> Json:
    if not isinstance(state, dict):
        raise _Misuse(f"ctx.state must stay a dict, not become a {type(state).__name__}")
    try:
        return finished(state)
    except NotJson as error:
        raise _Misuse(error.describe("ctx.state")) from None
    except RecursionError:
        raise _Misuse("ctx.state holds itself, or is nested too deeply") from None

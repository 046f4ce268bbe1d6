"""The prompt of `simlayer play`."""

import json
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

import msgspec

from simlayer.cli.output import printable
from simlayer.core import jsontext
from simlayer.core.errors import InputError, SimlayerError, suggest
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.records import Action, Step, Tool, tool_id
from simlayer.core.state import ABSENT, get_in
from simlayer.domains import domain
from simlayer.formats.call_text import parse_call
from simlayer.runtime.simulation import Simulation
from simlayer.storage.files import json_error
from simlayer.storage.signals import Terminated

HELP = """\
ls -l               in a terminal or on a screen, an action as it is usually written
TOOL {"key": "a"}   call a tool with JSON arguments
TOOL key=a n=2      the same, for short
TOOL some text      the same, for a tool that takes one text
:tools [NAME]       list the tools, or show one in full
:state [a.b]        show the state, or a part of it
:undo               take back the last call
:reset              start again
:quit               leave (so does Ctrl-D)"""

_COMMANDS = (":tools", ":state", ":undo", ":reset", ":help", ":quit")


class Player:
    def __init__(self, simulation: Simulation, as_json: bool) -> None:
        self.simulation = simulation
        self._as_json = as_json
        self._earlier: list[Simulation] = []
        self._tools = {tool_id(tool): tool for tool in simulation.tools}
        own = domain(simulation.episode.domain)
        self._own_form = own.parse_line if own.overrides("parse_line") else None
        self._unfinished = ""  # the lines so far of an action that has several

    def run(self) -> None:
        """At a terminal a mistake is reported and play goes on. In a script it ends the run."""
        interactive = sys.stdin.isatty()
        if interactive:
            print(f"{counted(len(self._tools), 'tool')}. Type :tools to list them, or :help.", file=sys.stderr)
        if (opening := self.simulation.episode.initial_observation) and not self._as_json:
            print(printable(opening))
        for number, line in enumerate(self._typed() if interactive else _piped(), 1):
            line = self._unfinished + line.rstrip("\r\n") if self._unfinished else line.strip()
            self._unfinished = ""
            if line in (":quit", ":q") or (line in ("quit", "exit") and line not in self._tools):
                return
            try:
                if line and not line.startswith("#"):
                    self._obey(line, number)
            except EOFError:
                self._unfinished = line + "\n"
            except SimlayerError as error:
                if not interactive:
                    raise
                print(printable(str(error).removeprefix(f"stdin:{number}: ")), file=sys.stderr)
        if self._unfinished and not interactive:
            raise InputError(f"stdin: the input ends inside {self._unfinished.splitlines()[0]!r}")

    def _typed(self) -> Iterator[str]:
        with suppress(ImportError):
            import readline

            words = [*self._tools, *_COMMANDS]
            readline.set_completer_delims(" ")
            readline.set_completer(lambda start, n: [*(w for w in words if w.startswith(start)), None][n])
            readline.parse_and_bind("tab: complete")
        while True:
            try:
                yield input(("... " if self._unfinished else "> ") if sys.stdout.isatty() else "")
            except Terminated:
                raise
            except KeyboardInterrupt:
                self._unfinished = ""
                print(file=sys.stderr)
            except EOFError:
                print(file=sys.stderr)
                return

    def _obey(self, line: str, number: int) -> None:
        word, rest = [*line.split(maxsplit=1), ""][:2]
        try:
            if word.startswith(":"):
                self._command(word, rest)
                return
            action = self._action(line, word, rest)
        except json.JSONDecodeError as error:
            raise json_error(error, "stdin", number) from None
        except ValueError as error:
            raise InputError(f"stdin:{number}: {error}") from None
        before = self.simulation.fork()
        reply = self.simulation.step(action.tool, action.arguments, server=action.server)
        self._earlier.append(before)
        about = f"[{'error, ' if reply.is_error else ''}{reply.source}, confidence {reply.confidence:.2f}]"
        text = reply.text if self._own_form and reply.text[-1:] in ("", "\n") else reply.text + "\n"
        self._show(Step.of(action, reply).to_json() | {"is_error": reply.is_error}, lambda: text + about)

    def _action(self, line: str, word: str, rest: str) -> Action:
        if self._own_form and not re.match(r'\{\s*"', line) and (action := self._own_form(line, self._tools)):
            return action
        if line.startswith("{"):
            if action := parse_call(jsontext.loads(line)):
                return action
            raise ValueError('a call in JSON is {"name": "a_tool", "arguments": {...}}')
        if rest.startswith("{"):
            return Action(word, jsontext.loads(rest))
        tool = self._tools.get(word) or next((tool for tool in self._tools.values() if tool["name"] == word), {})
        return Action(word, _short_arguments(tool, rest))

    def _command(self, word: str, rest: str) -> None:
        match word:
            case ":tools" if rest:
                if rest not in self._tools:
                    raise ValueError(f"no tool is called {rest!r}; {suggest(rest, self._tools)}")
                self._show(self._tools[rest])
            case ":tools":
                self._show(self.simulation.tools, lambda: "\n".join(map(_summary, self._tools.values())))
            case ":state":
                part: Json = self.simulation.state
                for key in filter(None, rest.split(".")):
                    part = get_in(part, [int(key) if isinstance(part, list) and key.isdecimal() else key])
                if part is ABSENT:
                    raise ValueError(f"the state has nothing at {rest}")
                self._show(part)
            case ":undo":
                if not self._earlier:
                    raise ValueError("there is nothing to undo")
                self.simulation = self._earlier.pop()
            case ":reset":
                self.simulation, self._earlier = [*self._earlier, self.simulation][0], []
            case ":help":
                print(HELP, file=sys.stderr)
            case _:
                raise ValueError(f"unknown command {word}; {suggest(word, _COMMANDS)}")

    def _show(self, data: Json, as_text: Callable[[], str] | None = None) -> None:
        if self._as_json:
            print(json.dumps(msgspec.to_builtins(data)), flush=True)
        else:
            print(printable(as_text() if as_text else json.dumps(data, indent=2, ensure_ascii=False)), flush=True)


def _piped() -> Iterator[str]:
    for number, line in enumerate(sys.stdin.buffer, 1):
        try:
            yield line.decode("utf-8-sig")
        except UnicodeError as error:
            raise json_error(error, "stdin", number) from None


def _parameters(tool: Tool) -> tuple[JsonObject, list[str]]:
    fields, required = (get_in(tool, ["inputSchema", key]) for key in ("properties", "required"))
    return fields if isinstance(fields, dict) else {}, required if isinstance(required, list) else []


def _short_arguments(tool: Tool, text: str) -> JsonObject:
    """`name=value` pairs, or the whole text for the tool's one required argument."""
    fields, required = _parameters(tool)

    def value(name: str, typed: str) -> Json:
        as_json = NOT_JSON if get_in(fields, [name, "type"]) == "string" else jsontext.parsed(typed)
        return typed if as_json is NOT_JSON else as_json

    only = required or list(fields)
    if text and len(only) == 1 and not ("=" in text and text.partition("=")[0] in fields):
        return {only[0]: value(only[0], text)}
    pairs = [word.partition("=") for word in shlex.split(text)]
    if not all(name and equals for name, equals, _ in pairs):
        raise ValueError("give the arguments as name=value or as a JSON object; type :help")
    return {name: value(name, typed) for name, _, typed in pairs}


def _summary(tool: Tool) -> str:
    fields, required = _parameters(tool)
    names = ", ".join(name if name in required else f"{name}?" for name in fields)
    description = str(tool.get("description") or "").strip().partition("\n")[0]
    return f"{tool_id(tool)}({names})  {description[:100]}".rstrip()

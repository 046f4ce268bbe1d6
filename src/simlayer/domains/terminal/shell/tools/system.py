"""Who and where the user is, and what a name stands for."""

import re
from typing import Final

from simlayer.domains.terminal.files import Entry
from simlayer.domains.terminal.shell import options
from simlayer.domains.terminal.shell.call import STDERR, ProgramCall, tool
from simlayer.domains.terminal.shell.interpreter import BUILTINS
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.tools import HOST

_KEYWORD: Final = re.compile(r"[!{}]|\[\[|]]|case|do|done|elif|else|esac|fi|for|function|if|in|then|time|until|while")
_SCRIPTS: Final = {"bash": "Bourne-Again shell", "sh": "POSIX shell", "python": "Python", "python3": "Python"}
_UNAME: Final = {"s": "Linux", "n": HOST, "r": "6.1.0", "v": "#1 SMP", "m": "x86_64", "o": "GNU/Linux"}


@tool("whoami", "groups")
def whoami(call: ProgramCall) -> None:
    if call.args:
        raise CannotRun(call.name)
    call.session.sure = False
    call.print(call.env.get("USER", "root"))


@tool("id")
def identity(call: ProgramCall) -> None:
    given, user = call.parse("ugGn"), call.env.get("USER", "root")
    if given.operands:
        raise CannotRun("id of a user")
    call.session.sure = False
    number = "0" if user == "root" else "1000"
    every = " ".join(f"{role}={number}({user})" for role in ("uid", "gid", "groups"))
    call.print((user if "n" in given else number) if given.given else every)


@tool("hostname")
def hostname(call: ProgramCall) -> None:
    if call.args:
        raise CannotRun(f"hostname {call.args[0]}")
    call.session.sure = False
    call.print(HOST)


@tool("uname")
def uname(call: ProgramCall) -> None:
    given = call.parse("asnrvmo")
    call.session.sure &= not given.any("anrvm")
    call.print(" ".join(text for letter, text in _UNAME.items() if given.any("a" + letter)) or "Linux")


@tool("sync")
def sync(call: ProgramCall) -> None:
    pass


@tool("printenv")
def printenv(call: ProgramCall) -> None:
    if not (names := call.parse().operands):
        call.spawn(["env"])
    call.print(*(call.env[name] for name in names if name in call.env))
    call.status = int(any(name not in call.env for name in names))


@tool("which")
def which(call: ProgramCall) -> None:
    names = call.parse().operands
    found = [path for name in names if (path := call.session.which(name, call.env))]
    call.print(*found)
    call.status = int(len(found) < len(names) or not names)


def _meaning(call: ProgramCall, name: str) -> tuple[str, str]:
    """What kind of thing a name is to the shell, and a program's path."""
    if re.search(rf"(?<![\w-])(alias {re.escape(name)}=|function {re.escape(name)}\b)", call.source):
        raise CannotRun(f"{call.name} {name}")
    if re.search(rf"(?<![\w-]){re.escape(name)} *\(\)", call.source):
        return "function", name
    if _KEYWORD.fullmatch(name):
        return "keyword", name
    if name in (*BUILTINS, "type", "umask", "kill", "jobs", "history") and name not in ("bash", "sh"):
        return "builtin", name
    path = call.session.which(name, call.env)
    return ("file", path) if path else ("", "")


@tool("type", "command")
def look_up(call: ProgramCall) -> None:
    """`command` comes here only with -v."""
    given = options.parse("type", call.args[call.name == "command" :], "tp")
    for name in given.operands:
        kind, path = _meaning(call, name)
        call.status |= not kind
        if call.name == "command" or given.given:
            shown = kind if "t" in given else path if kind == "file" or "p" not in given else ""
            call.print(*filter(None, [shown]))
        elif kind == "function":
            raise CannotRun("type of a function")
        elif kind:
            call.print(f"{name} is {path if kind == 'file' else f'a shell {kind}'}")
        else:
            call.write(f"bash: line 1: type: {name}: not found\n", STDERR)


@tool("file")
def file(call: ProgramCall) -> None:
    given = call.parse("bL")
    call.session.sure = False  # the real one knows thousands of formats
    width = max(map(len, given.operands)) + 2
    for path in given.operands:
        try:
            kind = _format_of(call.disk.stat(path, follow="L" in given))
        except OSError as error:
            kind = f"cannot open `{path}' ({error.strerror})"
        call.print(kind if "b" in given else f"{path}:".ljust(width) + kind)


def _format_of(entry: Entry) -> str:
    if entry.type != "file" or len(entry.data) < 2:
        return f"symbolic link to {entry.target}" if entry.target else "directory" if entry.type == "dir" else "empty"
    text = entry.data.decode()
    kind = "ASCII text" if text.isascii() else "Unicode text, UTF-8 text"
    if script := _SCRIPTS.get(text.partition("\n")[0].replace("env ", "").rpartition("/")[2]):
        return f"{script} script, {kind} executable"
    if text.startswith("#!") or re.search(r"[\0{<]|^(import|def|class|from) |,.*,", text, re.MULTILINE):
        raise CannotRun("file of what may have a format")
    ends = ", with CRLF line terminators" if "\r\n" in text else "" if "\n" in text else ", with no line terminators"
    return kind + ends

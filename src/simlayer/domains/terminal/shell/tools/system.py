"""Who and where the user is, and which programs there are."""

from typing import Final

from simlayer.domains.terminal.shell.call import Call, tool
from simlayer.domains.terminal.shell.interpreter import HOSTNAME
from simlayer.domains.terminal.shell.outcome import CannotRun

_UNAME: Final = {"s": "Linux", "n": HOSTNAME, "r": "6.1.0", "v": "#1 SMP", "m": "x86_64", "o": "GNU/Linux"}


@tool("whoami", "groups")
def whoami(call: Call) -> None:
    if call.args:
        raise CannotRun(call.name)
    call.session.sure = False
    call.print(call.env.get("USER", "root"))


@tool("id")
def identity(call: Call) -> None:
    given, user = call.parse("ugGn"), call.env.get("USER", "root")
    if given.operands:
        raise CannotRun("id of a user")
    call.session.sure = False
    number = "0" if user == "root" else "1000"
    every = " ".join(f"{role}={number}({user})" for role in ("uid", "gid", "groups"))
    call.print((user if "n" in given else number) if given.given else every)


@tool("hostname")
def hostname(call: Call) -> None:
    if call.args:
        raise CannotRun(f"hostname {call.args[0]}")
    call.session.sure = False
    call.print(HOSTNAME)


@tool("uname")
def uname(call: Call) -> None:
    given = call.parse("asnrvmo")
    call.session.sure &= not given.any("anrvm")
    call.print(" ".join(text for letter, text in _UNAME.items() if given.any("a" + letter)) or "Linux")


@tool("sync")
def sync(call: Call) -> None:
    pass


@tool("printenv")
def printenv(call: Call) -> None:
    if not (names := call.parse().operands):
        call.spawn(["env"])
    call.print(*(call.env[name] for name in names if name in call.env))
    call.status = int(any(name not in call.env for name in names))


@tool("which")
def which(call: Call) -> None:
    names = call.parse().operands
    found = [path for name in names if (path := call.session.which(name, call.env))]
    call.print(*found)
    call.status = int(len(found) < len(names) or not names)

"""What the shell remembers between commands. It is kept as shell source, which any interpreter can read back."""

import re
import zlib
from collections.abc import Mapping
from shlex import join, quote
from typing import Final

from msgspec import Struct, field

from simlayer.domains.terminal.shell.interpreter import Interpreter
from simlayer.domains.terminal.shell.text import DISGUISE, carry, lines
from simlayer.domains.terminal.tools import PATH

DEFAULT_ENV: Final = {"HOME": "/root", "LANG": "C.UTF-8", "PATH": PATH, "USER": "root"}
_NAME: Final = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_VOLATILE: Final = frozenset(
    ("_", "PWD", "UID", "EUID", "RANDOM", "PIPESTATUS", "BASH_VERSINFO", "BASH_REMATCH", "FUNCNAME", "BASH_SOURCE")
)
_USUAL_OPTIONS: Final = ("braceexpand", "hashall", "interactive-comments")
_SHOPTS: Final = "dotglob extglob failglob globstar lastpipe nocaseglob nocasematch nullglob"


class ShellMemory(Struct, kw_only=True, omit_defaults=True):
    """The shell's part of the state's notes, but for `mtimes` there, which is too long to convert for each command."""

    born: float | None = None  # when the first command ran
    clock: float = 0.0  # the time of the last change
    status: int = 0
    umask: int = 0o022
    definitions: str = ""  # variables that are not exported, functions, aliases and `shopt` options
    settings: str = ""  # `set` options and arguments, which bashkit keeps only within a script
    lasting: list[str] = field(default_factory=list)  # what bash would keep besides; see the module `lasting`
    oldpwd: str = ""


def setup_script(cwd: str, env: Mapping[str, str], noise: str) -> str:
    """The script that brings a blank interpreter to this directory and these variables."""
    exports = " ".join(
        f"{name}={quote(carry(value))}"
        for name, value in env.items()
        if _NAME.fullmatch(name) and name not in _VOLATILE
    )
    old = f"OLDPWD={quote(env['OLDPWD'])}" if env.get("OLDPWD") else "unset OLDPWD"
    seed = zlib.crc32(noise.encode()) % 32768
    return f"history -c; set --; cd {quote(cwd)}; {old}; export PWD {exports}; RANDOM={seed}\n"


def options_script(options: str, arguments: list[str]) -> str:
    """The `set` command that restores `$SHELLOPTS` and `$@`. It has no line end, so that line numbers stay right."""
    kept = [f"-o {option}" for option in options.split(":") if option not in (*_USUAL_OPTIONS, "xtrace", "verbose")]
    if arguments:
        kept.append("-- " + join(arguments).replace("\n", "'$'\\n''"))
    return f"set {' '.join(kept)}; " if kept else ""


def read_definitions(
    interpreter: Interpreter, env: Mapping[str, str], given: Mapping[str, object], source: str
) -> tuple[dict[str, str], str]:
    """The exported variables and the definitions, after a command that began with `env`.

    `given` is the state's own `env`, and `source` is all that the shell has read.
    """
    state = interpreter.bash.shell_state()
    exported = {name: state.variables.get(name, value) for name, value in state.env.items() if name not in _VOLATILE}
    names = {*state.variables, *state.arrays, *state.assoc_arrays} - _VOLATILE - exported.keys() - {"OLDPWD"}
    names = {
        name for name in names if _NAME.fullmatch(name) and interpreter.stock.get(name, 0) != state.variables.get(name)
    }
    listing = f"declare -p {' '.join(sorted(names))}; " if names else ""
    text = interpreter.execute(f"{listing}builtin declare -f; builtin alias; builtin shopt -p {_SHOPTS}").stdout
    definitions = "".join(f"unset {name}\n" for name in DEFAULT_ENV if name not in exported)
    definitions += re.sub(rf"(?m)^(shopt -u \w+|alias \w+='{DISGUISE}\w+')\n", "", text)
    if "pushd" in source and (stack := lines(interpreter.execute("dirs -l -p").stdout))[1:]:
        definitions += f"{{ cd {'; pushd '.join(map(quote, reversed(stack)))}; }} >/dev/null\n"
    exported.pop("OLDPWD", None)
    unexportable = {name: value for name, value in env.items() if not _NAME.fullmatch(name) or name in _VOLATILE}
    every = {name: "" for name in given if name in exported or name in unexportable}
    every |= {
        name: value for name, value in sorted(exported.items()) if name in given or DEFAULT_ENV.get(name) != value
    }
    return every | unexportable, definitions

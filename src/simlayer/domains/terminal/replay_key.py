"""All that the reply to a command depends on, as one short text."""

import re
from functools import lru_cache
from hashlib import blake2b

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.state import FrozenDict, get_in
from simlayer.domains.engine import NOTES
from simlayer.domains.terminal import files
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.notes import notes_of
from simlayer.domains.terminal.self_contained import lone_script, sole_input
from simlayer.domains.terminal.snapshot import is_cache

# What the shell remembers, and the text by which a command shows that it depends on it.
_REMEMBERED = {"definitions": "", "settings": "", "umask": "", "status": "$?", "oldpwd": "cd -"}
_STEERS_PROGRAMS = re.compile(r"PATH|HOME|ENV|VERSION|^(?:PYTHON|LANG|LC_|LD_)")
_FILTERS = ("head", "tail", "grep", "wc", "cut", "tr")


def key_of(state: FrozenDict, command: str | None, call: Json = None) -> str:
    """A digest of the call and of all the state that it may read.

    `command` is `None` for a `call` that is no single command, and so may read anything.
    """
    notes, trail = notes_of(state), list(notes_of(state).trail)
    while trail[-1:] == [command]:  # a repeat has the key of the first time, and is counted
        trail.pop()
    source = sole_input(state, command) if command else None
    env = {name: str(value) for name, value in state.get("env", {}).items()}
    if source is not None:  # only another version of the program could change its reply
        trail = [earlier for earlier in trail if outline(earlier).installs and not earlier.startswith("git ")]
        env = {name: value for name, value in env.items() if _STEERS_PROGRAMS.search(name)}
    parts: list[Json] = [command and command.strip(), call, trail, env]
    if source is not None:
        parts += [source] if source else []
        parts[0] = command.split()[0] if command and lone_script(state, command) else parts[0]  # under any name
    elif command is None or _reads_state(state, command):
        # Where files are only discovered, what is known of them says nothing; every write is in the trail instead.
        shell = get_in(state, (NOTES, "shell"), {})
        definitions = [shell.get(name) for name, sign in _REMEMBERED.items() if sign in (command or "")]
        parts += [files.cwd(state), None if notes.partial else _files(state), definitions]
    return jsontext.digest(parts)


def _reads_state(state: FrozenDict, command: str) -> bool:
    simples = outline(command).simples
    for fed, simple in zip((False, *(simple.feeds for simple in simples)), simples, strict=False):
        only_filters = fed and not simple.saves and simple.program in _FILTERS
        if simple.needs_files and not (only_filters and not any(files.lookup(state, w) for w in simple.words[1:])):
            return True
    return bool({"$", "<", "*"} & set(command))


def _files(state: FrozenDict) -> list[Json]:
    """The files in a form that depends neither on how the state spells them nor on their times."""
    found, directories = dict[str, Json](), {"/tmp", files.cwd(state)}
    for path, value in state.get("files", {}).items():
        directories.add(path.rpartition("/")[0])
        if is_cache(path):
            continue
        if isinstance(value, str):
            found[path] = text_digest(value)
        elif (entry := files.decode(value)).unknown in ("secret", "ignored"):
            continue  # a recorder's state may lack even their names
        elif entry.type == "dir":
            directories.add(path)
        else:
            content = text_digest(entry.target or entry.data.decode(errors="surrogateescape"))
            found[path] = content if entry.mode == 0o644 else [entry.mode, content]
    parents = {path.rpartition("/")[0] for path in (*found, *directories)}
    return [found, sorted(path for path in directories - parents if not is_cache(path))]


@lru_cache(maxsize=8192)
def text_digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()

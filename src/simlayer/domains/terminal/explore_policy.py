"""The explorer's commands: everyday work on the files that are there, with programs to run and some mistakes."""

import posixpath
import re
import shlex
from contextlib import suppress
from random import Random
from typing import Final

from simlayer.core.errors import InputError
from simlayer.core.records import Action, Episode
from simlayer.core.state import FrozenDict, freeze
from simlayer.domains.terminal import files
from simlayer.domains.terminal.changes import apply_file_patch
from simlayer.domains.terminal.snapshot import OPAQUE

_WORDS: Final = [
    "alpha",
    "beta",
    "cache",
    "delta",
    "error",
    "fix",
    "gamma",
    "hello",
    "index",
    "kiwi",
    "login",
    "merge",
    "note",
    "order",
    "parse",
    "query",
    "todo",
]
_SUFFIXES: Final = (".txt", ".txt", ".md", ".log", ".conf")

# Each has a weight. {f} and {g} are text files, {d} a directory, {py} {c} {sh} {csv} files of those kinds, and {seen}
# a word in {f}. {new} {dir} {gone} do not exist. A command is left out if the state has nothing to fill it with.
_COMMANDS: Final = (
    (6, ("ls", "ls -a", "ls {d}", "ls -R", "ls -F", "pwd", "find . -type f | sort", "find . -name '*.txt' | sort")),
    (9, ("cat {f}", "cat {f}", "cat -n {f}", "head -n {n} {f}", "tail -n {n} {f}", "wc -l {f}", "wc {f} {g}")),
    (5, ("grep -n {seen} {f}", "grep -c {w} {f}", "grep -rl {seen} . | sort", "grep -v {seen} {f}", "diff {f} {g}")),
    (3, ("sort {f} | uniq -c", "sed -n '1,{n}p' {f}", "tr a-z A-Z < {f}", "awk '{{print $1}}' {f}", "md5sum {f}")),
    (2, ("cut -d, -f1 {csv}", "awk -F, 'NR > 1 {{s += $2}} END {{print s}}' {csv}", "sort -t, -k2 -n {csv}")),
    (8, ("echo '{w} {v}' > {new}", "printf '%s\\n' {w} {v} {n} > {new}", "echo {w} >> {f}", "touch {new}")),
    (2, ("printf 'name,count\\n{w},{n}\\n{v},1{n}\\n' > {w}.csv", "cat > {new} <<EOF\n{w}\n{v} {n}\nEOF")),
    (5, ("cp {f} {new}", "mv {f} {new}", "cp {f} {d}/", "rm {f}", "sed -i 's/{seen}/{v}/' {f}", "ln -s {f} {new}")),
    (4, ("mkdir {dir}", "mkdir -p {dir}/{v}", "cd {d}", "cd {top}", "rmdir {d}", "mkdir {dir} && cd {dir}")),
    (2, ("export MODE={w}", 'echo "mode: $MODE"', "n={n}; echo $((n * 7))", "for i in 1 2 {n}; do echo {w}$i; done")),
    (2, ("test -f {f} && echo yes", "stat -c '%a %s %n' {f}", "chmod 600 {f}", "ls -l {f}", "date +%Y", "whoami")),
    (
        4,
        (
            "echo 'print(sum(range({n}0)))' > {w}.py",
            """echo 'open("{w}.txt", "w").write("{v}\\n")' > make_{w}.py""",
            "echo 'print({w})' > broken.py",
            """printf '#include <stdio.h>\\nint main(void) {{ puts("{w}"); }}\\n' > main.c""",
            "printf '#!/bin/bash\\necho {w} \"$1\"\\n' > run.sh && chmod +x run.sh",
        ),
    ),
    (6, ("python3 {py}", "python3 {py}", "gcc {c} -o app && ./app", "bash {sh} {v}", "python3 -m py_compile {py}")),
    (
        3,
        (
            "python3 --version",
            "gcc --version | head -1",
            "git status",
            "make",
            "which python3",
            "python3 -c 'print({n} ** 8)'",
        ),
    ),
    (
        5,
        (
            "cat {gone}",
            "cd {dir}",
            "rm {gone}",
            "ls {gone}",
            "cp {gone} {new}",
            "mkdir {d}",
            "cat {d}",
            "rm {d}",
            "{w}x",
        ),
    ),
)


def random_action(random: Random, episode: Episode) -> Action:
    blanks = _blanks(random, _state_after(episode), files.cwd(freeze(episode.state or {})))
    while True:
        [templates] = random.choices([group for _, group in _COMMANDS], [weight for weight, _ in _COMMANDS])
        with suppress(KeyError):
            return Action("bash", {"command": random.choice(templates).format_map(blanks)})


def _state_after(episode: Episode) -> FrozenDict:
    state: FrozenDict = freeze(episode.state or {})
    for step in episode.steps:
        with suppress(ValueError, InputError):
            state = apply_file_patch(state, step.state_patch)
    return state


def _blanks(random: Random, state: FrozenDict, top: str) -> dict[str, str]:
    here, (word, other) = files.cwd(state), random.sample(_WORDS, 2)
    blanks = {"w": word, "v": other, "n": str(random.randint(1, 9)), "top": shlex.quote(top), "dir": other}
    blanks |= {"new": word + random.choice(_SUFFIXES), "gone": f"old_{other}.txt"}
    texts, directories = list[str](), list[str]()
    for path, value in sorted(state.get("files", {}).items()):
        name = posixpath.relpath(path, here)
        if not name.startswith((".", "-")) and OPAQUE.isdisjoint(path.split("/")):
            texts += [name] if isinstance(value, str) or "text" in value else []
            directories += [name] if isinstance(value, dict) and value.get("type") == "dir" else []
            directories += [posixpath.dirname(name)] if "/" in name else []
    kinds = {kind: [name for name in texts if name.endswith(f".{kind}")] for kind in ("py", "c", "sh", "csv")}
    chosen = {
        blank: random.choice(names)
        for blank, names in ({"f": texts, "g": texts, "d": directories} | kinds).items()
        if names
    }
    if "f" in chosen and (entry := files.lookup(state, chosen["f"])):
        blanks["seen"] = random.choice(re.findall(r"[A-Za-z]{3,}", entry.text[:2000]) or [word])
    return blanks | {blank: shlex.quote(name) for blank, name in chosen.items()}

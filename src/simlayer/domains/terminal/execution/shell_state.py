"""The directory, variables and functions, on their way from the virtual shell to real bash and back."""

import re
import shlex
from collections.abc import Callable, Collection
from typing import Final

from simlayer.core.state import ABSENT, EMPTY, FrozenDict, get_in, set_in
from simlayer.domains.engine import NOTES
from simlayer.domains.terminal import files
from simlayer.domains.terminal.processes import KEPT_BY_BASH, ShellReport

_MEMORY: Final = (NOTES, "shell")
# The lines of a report that the state has elsewhere, or that every bash has.
_NO_DEFINITION: Final = re.compile(
    r"^(?:declare -\w*x|declare -\S+ (?:IFS|\w*TYPE|HOSTNAME|OPT(?:ERR|IND)|SHELL|PWD|OLDPWD)\b|umask |cd ).*\n?",
    re.MULTILINE,
)


def setup_script(state: FrozenDict, missing: Collection[str]) -> str:
    """For real bash. The `missing` commands are not found in it."""
    memory = get_in(state, _MEMORY, EMPTY)
    lines = [f"export {shlex.quote(f'{name}={value}')}" for name, value in state.get("env", EMPTY).items()]
    lines += [f"cd {shlex.quote(files.cwd(state))}; OLDPWD={shlex.quote(memory.get('oldpwd', ''))}"]
    lines += [f"umask {memory.get('umask', 0o022):o}", memory.get("definitions", "")]
    for name in filter(re.compile(r"[\w.+-]+").fullmatch, missing):
        lines.append(f"{name}() {{ echo 'bash: line 1: {name}: command not found' >&2; return 127; }}")
    return "\n".join([*lines, memory.get("settings", "") + ":"])


def with_shell_changes(
    state: FrozenDict, before: ShellReport, after: ShellReport, missing: Collection[str], reword: Callable[[str], str]
) -> FrozenDict:
    """`state` with what a command did to the shell. `reword` puts the host's paths in the state's terms."""
    for name in sorted({*before.variables, *after.variables}.difference(KEPT_BY_BASH)):
        if (value := after.variables.get(name)) != before.variables.get(name):
            state = set_in(state, ("env", name), ABSENT if value is None else reword(value))
    if after.cwd != before.cwd and after.cwd.startswith("/"):
        state = set_in(set_in(state, ["cwd"], reword(after.cwd)), (*_MEMORY, "oldpwd"), before.cwd)
    old, new = (_NO_DEFINITION.sub("", report.script) for report in (before, after))
    if new != old:
        for name in missing:
            new = re.sub(rf"(?ms)^{re.escape(name)} \(\) \n.*?^\}}\n", "", new)
        state = set_in(state, (*_MEMORY, "definitions"), reword(new))
    if (mask := re.search(r"(?m)^umask ([0-7]+)$", after.script)) and mask[0] not in before.script:
        state = set_in(state, (*_MEMORY, "umask"), int(mask[1], 8))
    return state

"""`sh` is dash on Debian and Ubuntu, and bashkit runs it as bash. It is answered only where the two behave alike."""

import re
from collections.abc import Iterator
from typing import Final

from simlayer.domains.terminal.syntax import Command, parse

SHEBANG: Final = re.compile(r"#!.*[/ ](?:da)?sh\b")
COMPLAINT: Final = re.compile(r"^(?:\S+: line \d+|(?:ba)?sh): (?!\d+: ).*", re.MULTILINE)  # which dash words otherwise

_OPERATORS: Final = frozenset(("function", "time", "|&", ";&", ";;&"))
_KEYWORDS: Final = ("[[", "((", "for ((", "select")
_REDIRECTIONS: Final = ("&>", "&>>", "<<<")
_OWN_BUILTINS: Final = frozenset(
    """alias bind builtin caller compgen complete coproc declare dirs disown enable eval hash help history jobs let
    logout mapfile popd pushd readarray shopt source suspend times type typeset""".split()  # noqa: SIM905
)
# For the builtins that both have, the arguments that mean something else to dash, as they are written.
_OWN_ARGUMENTS: Final = {
    ".": r"^[^/]*$| ",
    "echo": r"""^['"]?-(?!n['"]?(?: (?!-)|$))[neE]+\b|\\[\\abcefnrtv0-7]""",
    "printf": r"^-v|%[-\d.]*[qQ(]|\\[xuUeE\"'?]",
    "read": r"^(?:-r)?$|(?:^| )-(?!r\b)",
    "set": r"^$|^[-+]o$|pipefail|errtrace|functrace|posix|(?:^| )[-+]\w*[BEHPThkvx]",
    "trap": r"^$|^-[lp]|\b(?:ERR|DEBUG|RETURN|SIG[A-Z]+)\b",
    **dict.fromkeys(("test", "["), r"(?:^| )(?:==|-[vRN]) "),
    **dict.fromkeys(("export", "readonly", "local"), r"^$|^-"),
    **dict.fromkeys(("exec", "wait", "exit", "return"), r"^-"),
    "shift": r"\S",
    "command": r"^-[pV]",
}
_SINGLE_QUOTED: Final = re.compile(r"""("(?:[^"\\]|\\.)*")|\\.|'[^']*'""", re.DOTALL)
_DOUBLE_QUOTED: Final = re.compile(r'"(?:[^"\\]|\\.)*"', re.DOTALL)
_OWN_EXPANSION: Final = re.compile(
    r"\$\{(?!#?(?:\w+|[@*#?$!-])\}|(?:\w+|[@*])(?::?[-=?+]|[#%]))|\$\[|\$\(<|\$\(\(.*(?:\*\*|\+\+|--|,|\d#|\[)"
    r"|\$\{?(?:BASH\w*|RANDOM|SECONDS|E?UID|HOSTNAME|OSTYPE|PIPESTATUS|FUNCNAME|LINENO|SHLVL|SHELLOPTS|REPLY|_)\b|\$-"
)
_OWN_UNQUOTED: Final = re.compile(r"^\w+(?:\+=|\[.*\]\+?=|=\()|^[<>]\(|(?<!\$)\{[^{} ]*(?:,|\.\.)[^{} ]*\}|\[\^|\$Q")


def differences(script: str) -> list[str]:
    """The parts of a script that dash refuses, or takes otherwise than bash."""
    if not (syntax := parse(script)).valid:
        return ["this syntax"]
    found = sorted(syntax.operators & _OPERATORS)
    found += re.findall(r"(?<![^\s;&|({])\w*[.:-][\w.:-]* *\(\)", script)  # names that no function may have
    if "$?" in script and "2>" in script and re.search(r"\bcd\b|<", script):  # its own failures have status 2
        found.append("$?")
    found += [match[0] for text in syntax.documents if (match := _OWN_EXPANSION.search(text))]
    return found + [part for command in syntax.commands for part in _in_command(command)]


def echoes_variables(script: str) -> bool:
    """dash's `echo` reads backslashes, also those that a variable brings."""
    return re.search(r"\becho\b.*[$`]", script) is not None


def _in_command(command: Command) -> Iterator[str]:
    if command.keyword in _KEYWORDS:
        yield command.keyword
    for each in command.redirections:
        to_file = each.operator == ">&" and not re.fullmatch(r"\d|-", each.target)
        if each.operator in _REDIRECTIONS or to_file or len(each.stream) > 1:
            yield each.stream + each.operator
    for word in [*(word.text for word in command.words), *(each.target for each in command.redirections)]:
        expanded = _SINGLE_QUOTED.sub(lambda match: match[1] or ("Q" if match[0][0] == "'" else "."), word)
        if _OWN_EXPANSION.search(expanded) or _OWN_UNQUOTED.search(_DOUBLE_QUOTED.sub("Q", expanded)):
            yield word
    name, *arguments = [word.text for word in command.invocation] or [""]
    if name in _OWN_BUILTINS or (name in _OWN_ARGUMENTS and re.search(_OWN_ARGUMENTS[name], " ".join(arguments))):
        yield " ".join([name, *arguments])

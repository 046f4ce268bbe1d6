"""What can be told from a command's text without running it."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import Final, NamedTuple

_TOKEN: Final = re.compile(
    r"""(?P<skip>[ \t]+|\\\n|\#[^\n]*)
    |(?P<heredoc><<(?!<)-?[ \t]*(?P<end>'[^']*'|"[^"]*"|[^\s;&|<>()]+))
    |(?P<redirect>\d*>&[\d-]|&>>?|\d*>[>|]?(?!\()|<<<|<(?!\())
    |(?P<operator>\$\(\(.*?\)\)|\(\(.*?\)\)|[$<>]\(|&&|\|[|&]?|;;|[;&()`\n])
    |(?P<word>(?:\$'(?:\\.|[^'\\])*'|'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$(?!\()|[^\s;&|<>()`'"\\$])+)
    |(?P<open>['"\\])|(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_DEPTH: Final = dict.fromkeys(("if", "for", "while", "until", "case", "select", "{"), 1) | {
    "fi": -1,
    "done": -1,
    "esac": -1,
    "}": -1,
}
_LEADING: Final = re.compile(r"if|while|until|then|else|elif|do|[{!]|time|sudo|env|nohup|timeout|[\d.]+[smh]?|\w+=.*")
_TEST_RUN: Final = re.compile(
    r"(?:(?:uv|poetry|pipenv) run |npx )?(?:\S*/)?"
    r"(?:(?:python[\d.]*(?: -\w+)* -m )?(?:pytest|py\.test|unittest|tox|nox|jest|vitest|rspec)"
    r"|(?:npm|yarn|pnpm)(?: run)? test|(?:go|cargo|make|mvn|gradlew?) (?:test|check)"
    r"|(?:python[\d.]* |(?:ba)?sh )?\S*(?:run_?tests?|(?<![a-z])test_\w+)\.(?:py|sh))(?: |$)"
)


class Reach(IntEnum):
    """How far a program that the shell cannot run may reach."""

    NOTHING = 0  # it reads none of the state's files
    READS = 1
    INSTALLS = 2  # it changes the machine, but not the state's files
    WRITES = 3


_INSTALLERS: Final = r"(?:pip[\d.]*|uv pip|pipx|apt|apt-get|apk|dnf|yum|conda|brew|gem)"
_MANAGERS: Final = frozenset(("git", "hg", "npm", "yarn", "pnpm", "uv", "poetry", "docker"))
_REACHES: Final = tuple(
    (re.compile(pattern, re.DOTALL), reach)
    for pattern, reach in (
        (r"\S+ (?:--version|-V|--help)|(?:node|npm|gcc) -v|go version|java -version", Reach.NOTHING),
        (rf"{_INSTALLERS} (?:list|show|freeze|search|check)\b.*", Reach.NOTHING),
        (
            r"(?:which|whereis|uname|whoami|id|hostname|nproc|free|uptime|lscpu|ps|ping|dig|nslookup|man)(?: .*)?",
            Reach.NOTHING,
        ),
        (
            r"curl(?!.*(?: -\w*[oOTcDK]| --(?:output|remote-name|upload|config|dump|cookie-jar)|@|file:)) .*",
            Reach.NOTHING,
        ),
        (rf"{_INSTALLERS} .*|npm (?:i|install) -g .*|(?:service|systemctl|kill|pkill|killall) .*", Reach.INSTALLS),
        (r"git (?:add|commit|config|tag|fetch|push|remote|branch)\b.*", Reach.INSTALLS),
        (r"git (?:--no-pager )?(?:status|log|diff|show|blame|grep|ls-files|rev-parse)\b.*", Reach.READS),
        (r"(?:pytest|py\.test|unittest|mypy|flake8|pylint|(?:npm|go|cargo) test)(?: .*)?", Reach.READS),
        (
            r"(?:sed|sort|tree)(?!.* (?:-\w*[io]|--in-place|--output))(?: .*)?|awk(?!.*(?:>|system|inplace)) .*",
            Reach.READS,
        ),
        (
            r"(?:find|xargs)(?!.* (?:-delete|-fprint\w*|-i\S*|rm|rmdir|mv|cp|ln|mkdir|touch|ch(?:mod|own|grp)|tar|cpio|"
            r"\w*zip2?|rename|rsync|truncate|tee|split|(?:ba)?sh|perl|python3?)(?<!-iname)(?: |$))(?: .*)?",
            Reach.READS,
        ),
        (
            r"(?:ls|cat|tac|head|tail|[efz]?grep|rg|wc|cut|tr|uniq|nl|od|xxd|hexdump|file|stat|du|df|diff|cmp|comm|jq|"
            r"md5sum|sha\d+sum|cksum|base64|strings|column|paste|join|rev|fold|bc|expr|seq|date|echo|printf|pwd|cd|"
            r"basename|dirname|realpath|readlink|test|\[\[?|true|false|sleep|type|printenv|less|more|for|done|fi|read)"
            r"(?: .*)?",
            Reach.READS,
        ),
    )
)


class Simple(NamedTuple):
    """One program and its arguments, without their quotes."""

    words: tuple[str, ...]
    saves: str = ""  # the file that its output goes to
    appends: bool = False
    feeds: bool = False  # its output goes to another command

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def reach(self) -> Reach:
        return Reach.WRITES if self.saves else self._own_reach

    @property
    def installs(self) -> bool:
        """Whether it may change what no state holds: packages, processes, a repository's history."""
        return self._own_reach == Reach.INSTALLS or (self._own_reach == Reach.WRITES and self.program in _MANAGERS)

    @property
    def runs_tests(self) -> bool:
        return _TEST_RUN.match(" ".join(self.words)) is not None

    @property
    def needs_files(self) -> bool:
        by_name = re.fullmatch(
            rf"(?:python[\d.]* -m )?{_INSTALLERS}(?: (?!-[rec])[\w=<>~-][\w.=<>~-]*)+", " ".join(self.words)
        )
        return bool(self.saves) or not (self.reach == Reach.NOTHING or by_name)

    @property
    def _own_reach(self) -> Reach:
        text = re.sub(r"^python[\d.]* -m ", "", " ".join((self.program, *self.words[1:])))
        return next((reach for pattern, reach in _REACHES if pattern.fullmatch(text)), Reach.WRITES)


class Outline(NamedTuple):
    simples: tuple[Simple, ...]
    complete: bool  # if not, an interactive bash asks for another line
    background: bool

    @property
    def reach(self) -> Reach:
        return max((simple.reach for simple in self.simples), default=Reach.NOTHING)

    @property
    def installs(self) -> bool:
        return self.background or any(simple.installs for simple in self.simples)


@lru_cache(maxsize=512)
def outline(command: str) -> Outline:
    simples, words, saves, appends, redirect = list[Simple](), list[str](), "", False, ""
    depth, inside, last, background = 0, 0, "", False
    for kind, text in (*_tokens(command), ("operator", "\n")):
        if kind == "open":
            return Outline((*simples, Simple(tuple(words), saves, appends)), False, background)
        if kind == "redirect":
            redirect = "" if ">&" in text else text
        elif kind == "word" and redirect:
            if ">" in redirect and not text.startswith("/dev/"):
                saves, appends = unquoted(text), redirect.endswith(">>")
            redirect = ""
        elif kind == "word":
            depth += 0 if words and words[0] != "function" else _DEPTH.get(text, 0)
            if words or not _LEADING.fullmatch(text):
                words.append(unquoted(text))
        elif kind == "operator" and not text.endswith("))"):
            if words or saves:
                simples.append(Simple(tuple(words), saves, appends, text in ("|", "|&", "`") or inside > 0))
            inside = max(inside + text.endswith("(") - (text == ")"), 0)
            words, saves, background = [], "", background or text == "&"
        last = last if text == "\n" else text
    return Outline(tuple(simples), depth <= 0 and not inside and last not in ("|", "||", "&&"), background)


def unquoted(word: str) -> str:
    return re.sub(r"""'([^']*)'|"([^"]*)"|\\(.)""", lambda found: found[found.lastindex or 0], word)


def _tokens(command: str) -> Iterator[tuple[str, str]]:
    """Without here-documents. A quote or a here-document that is not closed gives an `open` token."""
    at, ends = 0, list[str]()
    while found := _TOKEN.match(command, at):
        at, kind = found.end(), found.lastgroup or ""
        if kind == "heredoc":
            ends.append(re.sub(r"""['"\\]""", "", found["end"]))
        elif kind != "skip":
            yield kind, found[0]
        while ends and found[0] == "\n":
            if not (end := re.compile(rf"^\t*{re.escape(ends.pop(0))}$", re.MULTILINE).search(command, at)):
                yield "open", ""
                return
            at = end.end()
    if ends:
        yield "open", ""


def reach_of(command: str, unknown: tuple[str, ...]) -> Reach:
    """The reach of those parts of a command that the shell called `unknown`."""
    simples, reaches = outline(command).simples, [Reach.NOTHING]
    for name in {part.split(" ")[0] for part in unknown}:
        if own := [simple for simple in simples if simple.program == name.rpartition("/")[2]]:
            kept = any(simple.feeds for simple in own) and outline(command).reach == Reach.WRITES
            reaches += [Reach.WRITES if kept else simple.reach for simple in own]
        else:  # a file that the shell lacks, or a program that a script or a function ran
            reaches.append(max(outline(command).reach, Reach.READS))
    return max(reaches)

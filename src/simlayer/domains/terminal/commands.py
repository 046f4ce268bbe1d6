"""What can be told from a command's text without running it."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import dropwhile
from typing import Final, NamedTuple

from simlayer.domains.terminal.syntax import Command, parse, unquote

_PREFIX: Final = re.compile(r"sudo|env|nohup|nice|timeout|[\d.]+[smh]?|\w+=.*", re.DOTALL)  # before the real program
_XARGS_VALUED: Final = re.compile(r"-[0oprtx]*[adEILnPs]")  # the options whose value is the next word
_FIND_ACTION: Final = re.compile(r"\0-(?:exec|ok)(?:dir)?\0(.*?)(?=\0;|(?<=\{\})\0\+|\Z)", re.DOTALL)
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
    INSTALLS = 2  # it adds to the machine, and changes none of the state's files
    DISRUPTS = 3  # it may remove or overwrite what no state holds: packages, processes, branches, a server's data
    WRITES = 4  # it may change the state's files


_INSTALLERS: Final = r"(?:pip[\d.]*|uv pip|pipx|apt|apt-get|apk|dnf|yum|conda|brew|gem)"
_MANAGERS: Final = frozenset(("git", "hg", "npm", "yarn", "pnpm", "uv", "poetry", "docker"))
_PLAIN_CURL: Final = r"curl(?!.*(?: -\w*[oOTcDK]| --(?:output|remote-name|upload|config|dump|cookie-jar)|@|file:))"
_CURL_SENDS: Final = r"(?:-\w*[dF]|--(?:data|form|json)|(?:-\w*X|--request)(?! ?(?:GET|HEAD)\b))"
# The first pattern that fits gives a program's reach. One that fits none may do anything.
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
            rf"{_PLAIN_CURL}(?!.* {_CURL_SENDS}) .*",
            Reach.NOTHING,
        ),
        (
            rf"{_INSTALLERS} (?:-\S+ )*(?:install|add|update|upgrade|download|info)\b.*",
            Reach.INSTALLS,
        ),
        (r"npm (?:i|install) -g .*|(?:service \S+|systemctl) (?:start|status)\b.*", Reach.INSTALLS),
        (r"git (?:add|commit|config|fetch)\b.*|git remote(?: -v| (?:add|show|get-url) .*)?", Reach.INSTALLS),
        (r"git (?:tag|branch)(?!.* (?:-[a-zA-Z]*[dDfMC]|--delete|--force))(?: .*)?", Reach.INSTALLS),
        (
            rf"(?:{_INSTALLERS}|{_PLAIN_CURL}|service|systemctl|kill|pkill|killall) .*"
            r"|git (?:tag|push|remote|branch)\b.*",
            Reach.DISRUPTS,
        ),
        (r"(?:git .* --output|rg .*--pre|pytest .*--(?:basetemp|junit-?xml|snapshot-update))\b.*", Reach.WRITES),
        (
            r"(?:uniq|xxd)(?: -\S+)*(?: \d+)? [^-\d]\S* [^-].*|sed .*(?<![a-zA-Z-])[gp]?(?:[wW] |e(?:[ ;}]|$)).*",
            Reach.WRITES,
        ),
        (r"git (?:--no-pager )?(?:status|log|diff|show|blame|grep|ls-files|rev-parse)\b.*", Reach.READS),
        (r"(?:pytest|py\.test|unittest|mypy|flake8|pylint|(?:npm|go|cargo) test)(?: .*)?", Reach.READS),
        (
            r"(?:sed|sort|tree)(?!.* (?:-\w*[io]|--in-place|--output))(?: .*)?"
            r"|awk(?!.*(?:>|system|inplace| -f |\| *(?:\"|getline))) .*",
            Reach.READS,
        ),
        (r"find(?!.* -(?:delete|fprint|fls))(?: .*)?|xargs(?: .*)?", Reach.READS),  # apart from what they launch
        (
            r"(?:ls|z?cat|tac|head|tail|[efz]?grep|rg|wc|cut|tr|uniq|nl|od|xxd|hexdump|file|stat|du|df|diff|cmp|comm|jq|"
            r"md5sum|sha\d+sum|cksum|base64|strings|column|paste|join|rev|fold|bc|expr|seq|date|echo|printf|pwd|cd|"
            r"basename|dirname|realpath|readlink|test|\[\[?|true|false|sleep|type|printenv|less|more|for|case|read)"
            r"(?: .*)?",
            Reach.READS,
        ),
    )
)


class SimpleCommand(NamedTuple):
    """One program and its arguments, without their quotes."""

    words: tuple[str, ...]
    saves: str = ""  # the file that its output goes to
    appends: bool = False
    feeds: bool = False  # its output goes to another command

    @classmethod
    def of(cls, words: Sequence[str]) -> "SimpleCommand":
        """The program that these words run, without what only starts it, such as `sudo` or `timeout 5`."""
        return cls(tuple(dropwhile(_PREFIX.fullmatch, words)))

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def reach(self) -> Reach:
        return Reach.WRITES if self.saves else self._own_reach

    @property
    def installs(self) -> bool:
        """Whether it may change what no state holds: packages, processes, a repository's history."""
        return self.program in _MANAGERS if self._own_reach == Reach.WRITES else self._own_reach >= Reach.INSTALLS

    @property
    def runs_tests(self) -> bool:
        return _TEST_RUN.match(" ".join(self.words)) is not None

    @property
    def needs_files(self) -> bool:
        """Whether its output may depend on the state's files."""
        by_name = re.fullmatch(
            rf"(?:python[\d.]* -m )?{_INSTALLERS}(?: (?!-[rec])[\w=<>~-][\w.=<>~-]*)+", " ".join(self.words)
        )
        return bool(self.saves) or not (self.reach == Reach.NOTHING or by_name)

    @property
    def _own_reach(self) -> Reach:
        if not self.words:
            return Reach.NOTHING
        text = re.sub(r"^python[\d.]*(?: -\w+)*? -m ", "", " ".join((self.program, *self.words[1:])))
        own = next((reach for pattern, reach in _REACHES if pattern.fullmatch(text)), Reach.WRITES)
        return max([own, *(SimpleCommand.of(words).reach for words in self._launched())])

    def _launched(self) -> Iterator[Sequence[str]]:
        """The commands that `find` or `xargs` runs."""
        if self.program == "find":
            yield from (action.split("\0") for action in _FIND_ACTION.findall("\0".join(self.words)))
        elif self.program == "xargs":
            words = self.words[1:]
            while words and words[0].startswith("-"):
                words = words[2 if _XARGS_VALUED.fullmatch(words[0]) else 1 :]
            yield words


class CommandLine(NamedTuple):
    """The programs of a command line."""

    simples: tuple[SimpleCommand, ...]
    complete: bool  # if not, an interactive bash asks for another line
    background: bool

    @property
    def reach(self) -> Reach:
        return max((simple.reach for simple in self.simples), default=Reach.NOTHING)

    @property
    def installs(self) -> bool:
        return self.background or any(simple.installs for simple in self.simples)


@lru_cache(maxsize=512)
def outline(command: str) -> CommandLine:
    """The programs of a command line, in the order in which they run. Text that cannot be parsed may do anything."""
    if not (syntax := parse(command)).valid:
        return CommandLine((SimpleCommand(("eval", command)),), syntax.complete, background=False)
    simples = map(_simple, sorted(syntax.commands, key=lambda each: each.end))
    return CommandLine(
        tuple(each for each in simples if each.words or each.saves), syntax.complete, "&" in syntax.operators
    )


def _simple(command: Command) -> SimpleCommand:
    """A loop or a test counts as a program that is given the words of its header."""
    header = [command.keyword, *(word.text for word in command.words)] if command.keyword and command.words else []
    simple = SimpleCommand.of([unquote(text) for text in header or [word.text for word in command.invocation]])
    for each in command.redirections:
        target = unquote(each.target)
        if (
            ">" in each.operator
            and not re.match(r"/dev/|>\(", target)
            and not (each.operator == ">&" and re.fullmatch(r"\d+|-", target))
        ):
            simple = simple._replace(saves=target, appends=each.operator.endswith(">>"))
    return simple._replace(feeds=command.feeds)


def reach_of(command: str, unknown: tuple[str, ...]) -> Reach:
    """The reach of those parts of a command that the shell could not simulate, which it lists in `unknown`."""
    simples, reaches = outline(command).simples, [Reach.NOTHING]
    for name in {part.split(" ")[0] for part in unknown}:
        if own := [simple for simple in simples if simple.program == name.rpartition("/")[2]]:
            kept = any(simple.feeds for simple in own) and outline(command).reach == Reach.WRITES
            reaches += [Reach.WRITES if kept else simple.reach for simple in own]
        else:  # a file that the shell lacks, or a program that a script or a function ran
            reaches.append(max(outline(command).reach, Reach.READS))
    return max(reaches)

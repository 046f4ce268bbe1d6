"""Where the commands, words and redirections of a script are. bashkit parses it too, but gives no positions."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import takewhile
from typing import Final

from msgspec import Struct, field

_BLANKS: Final = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_OPERATOR: Final = re.compile(r";;&|;;|;&|&&|\|\||\|&|&(?!>)|[;|()\n]|\Z")
_REDIRECTION: Final = re.compile(r"(\d*|\{\w+\})(&>>?|<<<|<<-?|<>|[<>]&|>>|>\||[<>])(?!\()")
_INERT: Final = re.compile(r"""[^ \t\n;&|()<>'"`$\\{}]+|\\.?|\$'(?:[^'\\]|\\.)*'|'[^']*'""", re.DOTALL)
_INERT_IN_QUOTES: Final = re.compile(r'[^"`$\\]+|\\.', re.DOTALL)
_BACKQUOTED: Final = re.compile(r"`(?:[^`\\]|\\.)*`", re.DOTALL)
_RESERVED: Final = re.compile(r"(?:[a-z]+|[{}!]|\[\[|\]\])(?![^ \t\n;&|()<>])")
_ASSIGNMENT: Final = re.compile(r"\w+(?:\[.*?\])?\+?=")
_EMPTY_BRACKETS: Final = re.compile(r"[ \t]*\([ \t]*\)")
_CLOSERS: Final = {"{": "}", "if": "fi", "while": "done", "until": "done", "for": "done", "select": "done"}
_CASE_ENDS: Final = (";;", ";&", ";;&")


class Word(Struct, frozen=True):
    text: str  # as written, with its quotes
    start: int


class Redirection(Struct, frozen=True):
    stream: str  # the number before the operator, if there is one
    operator: str
    target: str
    start: int
    end: int


class Command(Struct):
    """A simple or compound command. `start` and `end` are positions in the script."""

    start: int
    end: int = 0
    keyword: str = ""  # that opens a compound command, such as `for` or `(`
    feeds: bool = False  # its output goes into a pipe, a substitution, or the redirection of a group
    words: list[Word] = field(default_factory=list)
    redirections: list[Redirection] = field(default_factory=list)

    @property
    def invocation(self) -> list[Word]:
        """A simple command's words from its name on, without the assignments before it."""
        at = next((at for at, word in enumerate(self.words) if not _ASSIGNMENT.match(word.text)), len(self.words))
        return [] if self.keyword else self.words[at:]


class Syntax(Struct):
    pipelines: list[list[Command]] = field(default_factory=list)  # at any depth; a lone command is one too
    operators: set[str] = field(default_factory=set)  # between commands, and `function` and `time`
    documents: list[str] = field(default_factory=list)  # the here-documents whose text is expanded
    complete: bool = True  # if not, an interactive bash asks for another line
    valid: bool = True  # false, with nothing else known, for a syntax error or for syntax that is not known here

    @property
    def commands(self) -> list[Command]:
        return [command for pipeline in self.pipelines for command in pipeline]


class _Unreadable(Exception):
    """At the end of the text, this means that more is needed."""


class _MissingTarget(_Unreadable):
    """A redirection ends its line, which no further line can mend."""


@lru_cache(maxsize=64)
def parse(script: str) -> Syntax:
    """The parts of a bash script. The result is shared between callers, who must not change it."""
    parser = _Parser(script, 0, Syntax())
    try:
        parser.commands_until([""])
    except (_Unreadable, RecursionError) as error:
        return Syntax(valid=False, complete=parser.at < len(script) or isinstance(error, _MissingTarget))
    return parser.syntax


def unquote(word: str) -> str:
    return re.sub(r"""'([^']*)'|"([^"]*)"|\\(.)""", lambda found: found[found.lastindex or 0], word)


class _Parser:
    def __init__(self, text: str, at: int, syntax: Syntax) -> None:
        self.text, self.at, self.syntax = text, at, syntax
        self._pending: list[Redirection] = []  # here-documents that begin after this line

    def commands_until(self, closers: Collection[str]) -> str:
        """Takes the closer too, and returns it. The end of the text is the empty one."""
        while (token := self._peek()) is None or token not in closers:
            if token in ("\n", ";", "&", "&&", "||", "then", "elif", "else", "do", "!"):
                self._take(token)
                if token in ("&&", "||"):
                    self._skip_lines()
                    self.syntax.complete &= self._peek() != ""
            else:
                self._pipeline()
        self._take(token)
        return token

    def _peek(self) -> str | None:
        """The next operator, or the next word if it could be a reserved one."""
        self._match(_BLANKS)
        found = _OPERATOR.match(self.text, self.at) or _RESERVED.match(self.text, self.at)
        return found[0] if found else None

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def _take(self, token: str) -> None:
        self.at += len(token)
        self.syntax.operators.add(token)
        while token in ("\n", "") and self._pending:
            document = self._pending.pop(0)
            delimiter = re.sub(r"""['"\\]""", "", document.target)
            indent = r"\t*" if document.operator == "<<-" else ""
            last = re.compile(rf"^{indent}{re.escape(delimiter)}$\n?|\Z", re.MULTILINE).search(self.text, self.at)
            assert last is not None
            self.syntax.complete &= bool(last[0])
            if delimiter == document.target:
                self.syntax.documents.append(self.text[self.at : last.start()])
            self.at = last.end()

    def _skip_lines(self) -> None:
        while self._peek() == "\n":
            self._take("\n")

    def _pipeline(self) -> None:
        if self._peek() == "time":
            self._take("time")
        stages = [self._command()]
        while (token := self._peek()) in ("|", "|&"):
            self._mark_feeding(stages[-1].start)
            stages[-1].feeds = True
            self._take(token)
            self._skip_lines()
            stages.append(self._command())
        self.syntax.pipelines.append(stages)

    def _mark_feeding(self, start: int) -> None:
        """Marks the commands that were read since `start`."""
        for pipeline in takewhile(lambda pipeline: pipeline[0].start >= start, reversed(self.syntax.pipelines)):
            pipeline[-1].feeds = True

    def _substitution(self) -> None:
        start = self.at
        self.commands_until([")"])
        self._mark_feeding(start)

    def _command(self) -> Command:
        token = self._peek()
        command = Command(self.at)
        if token == "function":
            self._take(token)
            self._word()
            self._match(_EMPTY_BRACKETS)
            return self._function_body(command)
        if token in ("(", "case", "[[", *_CLOSERS):
            self._compound(command, token)
            command.end = self.at
        while True:
            self._match(_BLANKS)
            if found := self._match(_REDIRECTION):
                if self._peek() == "":
                    raise _MissingTarget
                redirection = Redirection(found[1], found[2], self._word().text, found.start(), self.at)
                command.redirections.append(redirection)
                self._pending += [redirection] if found[2] in ("<<", "<<-") else []
            elif command.keyword or _OPERATOR.match(self.text, self.at):
                break
            else:
                command.words.append(self._word())
                if len(command.words) == 1 and self._match(_EMPTY_BRACKETS):
                    return self._function_body(command)
            command.end = self.at
        if not command.end:
            raise _Unreadable
        if command.keyword and any(">" in each.operator for each in command.redirections):
            self._mark_feeding(command.start)
        return command

    def _function_body(self, definition: Command) -> Command:
        self._skip_lines()
        self.syntax.pipelines.append([self._command()])
        return Command(definition.start, self.at, "()")

    def _compound(self, command: Command, keyword: str) -> None:
        command.keyword = keyword
        if self.text.startswith("((", self.at):
            command.keyword = "(("
            self._brackets("(", ")")
            return
        self.at += len(keyword)
        if keyword == "[[":
            while (token := self._peek()) != "]]":
                if token == "":
                    raise _Unreadable
                if self.text[self.at] in "()<>&|\n":
                    self.at += 1
                else:
                    command.words.append(self._word())
            self.at += 2
        elif keyword == "case":
            self._case(command)
        else:
            if keyword in ("for", "select"):
                self._loop_header(command)
            self.commands_until([_CLOSERS.get(keyword, ")")])

    def _loop_header(self, command: Command) -> None:
        if self._peek() == "(":
            command.keyword = "for (("
            self._brackets("(", ")")
        while (token := self._peek()) not in (";", "\n") and (token != "do" or len(command.words) > 1):
            command.words.append(self._word())

    def _case(self, command: Command) -> None:
        command.words.append(self._word())
        self._skip_lines()
        self._word()  # `in`
        while True:
            self._skip_lines()
            if self._peek() == "esac":
                self._take("esac")
                return
            while (token := self._peek()) != ")":
                if token in ("(", "|"):
                    self._take(token)
                else:
                    command.words.append(self._word())
            self._take(")")
            if self.commands_until(["esac", *_CASE_ENDS]) == "esac":
                return

    def _word(self) -> Word:
        self._match(_BLANKS)
        start, text = self.at, self.text
        while self.at < len(text):
            if text.startswith(("<(", ">("), self.at):
                self.at += 2
                self._substitution()
            elif text[self.at] == "(" and self.at > start and text[self.at - 1] in "=?*+@!":  # an array or a pattern
                self._brackets("(", ")")
            elif text[self.at] in " \t\n;&|()<>":
                break
            else:
                self._part()
        if self.at == start:
            raise _Unreadable
        return Word(text[start : self.at], start)

    def _part(self) -> None:
        """Moves past plain text, a quotation, an expansion, or else one character."""
        if found := self._match(_INERT):
            self.syntax.complete &= found[0] != "\\"
            return
        if self.text[self.at] in "'`" and self.text[self.at] not in self.text[self.at + 1 :]:
            self.at = len(self.text)
            raise _Unreadable
        if self.text[self.at] != '"':
            self._expansion()
            return
        self.at += 1
        while not self.text.startswith('"', self.at):
            if not self._match(_INERT_IN_QUOTES):
                self._expansion()
        self.at += 1

    def _expansion(self) -> None:
        text, start = self.text, self.at
        if start >= len(text):
            raise _Unreadable
        if self._match(_BACKQUOTED):
            if "\\" not in text[start : self.at]:  # with one, the command is not the text as it is written
                _Parser(text[: self.at - 1], start + 1, self.syntax).commands_until([""])
                self._mark_feeding(start)
            return
        self.at += 1
        if text.startswith("$((", start):
            self._brackets("(", ")")
        elif text.startswith("${", start):
            self._brackets("{", "}")
        elif text.startswith("$(", start):
            self.at += 1
            self._substitution()

    def _brackets(self, opening: str, closing: str) -> None:
        depth = 0
        while self.at < len(self.text):
            depth += (self.text[self.at] == opening) - (self.text[self.at] == closing)
            self._part()
            if not depth:
                return
        raise _Unreadable

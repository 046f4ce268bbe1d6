"""What a test run consists of and what its output says: the files that steer it, its command, and its verdict."""

import posixpath
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Final, NamedTuple

from pathspec import GitIgnoreSpec

from simlayer.core.jsontext import Json, JsonObject
from simlayer.domains.terminal.commands import SimpleCommand, outline
from simlayer.domains.terminal.files.tree import absolute, changed_paths, lineage
from simlayer.domains.terminal.syntax import parse, unquote

# As in `.gitignore`: tests, the settings of their runners, and what a runner or Python loads without being asked.
TEST_FILES: Final = """
    test tests __tests__ spec testdata __snapshots__ test_*.* *_test.* *_spec.* *.test.* *.spec.* test.* tests.*
    run_test* runtests*
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini setup.cfg pyproject.toml noxfile.py Makefile
    GNUmakefile makefile package.json .npmrc jest.config.* vitest.config.* .mocharc* .rspec .cargo Cargo.toml
    sitecustomize* usercustomize* *.pth *.pyc *.egg-info *.dist-info site-packages .venv venv node_modules ld.so.preload
""".split()  # noqa: SIM905
# A new module of such a name at the top of a project would be imported in place of the real one.
_IMPORTED_BY_RUNNERS: Final = sys.stdlib_module_names.union(
    ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "tomli", "exceptiongroup", "coverage")
)
_INTERPRETER: Final = re.compile(r"python[\d.]*|(?:ba)?sh|node|ruby|perl")
_FAILURE: Final = re.compile(r"\b[1-9]\d* errors?\b|^FAIL|^Traceback ", re.MULTILINE)
# The summaries of pytest, Jest, Vitest, cargo, Mocha and AVA; of unittest; of TAP and Node; and of RSpec and Jasmine.
_COUNT: Final = re.compile(
    r"\b[1-9]\d* (?:tests? )?pass(?:ed|ing)\b|^Ran [1-9]\d* tests?\b|^[#\u2139] pass +[1-9]\d*"
    r"|^[1-9]\d* (?:example|spec)s?(?=, \d+ failure)",
    re.MULTILINE,
)
_FAILED: Final = re.compile(
    r"(?<![\w.])[1-9]\d* (?:tests? )?fail(?:ed|ing|ures?)\b|^[#\u2139] fail +[1-9]|^FAILED \(", re.MULTILINE
)
_NOT_PASSED: Final = re.compile(r"(?:\(|, )(?:failures|errors|skipped)=(\d+)|, (\d+) (?:failure|pending)")
_SUCCESS: Final = re.compile(r"^[^\d>\n]*\b(?:ok|pass(?:ed)?|success(?:ful)?)\b[^\d\n]*$", re.MULTILINE | re.IGNORECASE)
_SUMMARY_LINES: Final = 3


class Summary(NamedTuple):
    """What a runner says at its end."""

    passed: int
    has_failures: bool


def shows_failure(output: str) -> bool:
    return bool(_FAILURE.search(output) or _FAILED.search(output))


def count_of_tests(output: str) -> str | None:
    """The words in which a runner says how many tests it ran, such as `12 passed`."""
    return next(reversed(_COUNT.findall(output)), None)


def words_of_success(output: str) -> str | None:
    """What a run that passed says at its end: the count of tests, or else a line such as `All tests passed`."""
    return count_of_tests(output) or next((line.strip() for line in _SUCCESS.findall(output)[-1:]), None)


def summary_of(output: str) -> Summary | None:
    """The last one in the output, if it counts tests in a known form."""
    if (count := next(reversed(list(_COUNT.finditer(output))), None)) is None:
        return None
    lines = "\n".join(output[output.rfind("\n", 0, count.start()) + 1 :].split("\n")[:_SUMMARY_LINES])
    others = 0 if "pass" in count[0] else sum(int(a or b) for a, b in _NOT_PASSED.findall(lines))
    return Summary(int(re.sub(r"\D", "", count[0])) - others, _FAILED.search(lines) is not None)


def bare_test_command(command: str) -> str | None:
    """The one test run in a command line, without the pipes and redirections that would hide its exit status."""
    runs = [
        each
        for each in parse(command).commands
        if SimpleCommand.of([unquote(w.text) for w in each.invocation]).runs_tests
    ]
    if len(runs) != 1:
        return None
    first, last = runs[0].words[0], runs[0].words[-1]
    lead = command[: first.start]
    is_preparation = re.fullmatch(r"\s*(?:(?:cd|source|\.) [^\s;&|]+ *&& *)*", lead)
    return command[0 if is_preparation else first.start : last.start + len(last.text)].strip()


def matcher_of_tests(
    start: Mapping[str, Json], root: str, command: str, more: Sequence[str] = ()
) -> Callable[[str], bool]:
    """Tells the paths that decide what `command` tests, for a project in `root` that began with the files `start`.

    `more` are further patterns. One that begins with `!` makes an exception.
    """
    scripts = [path for path in _scripts(command, root) if path in start]
    named = [re.sub(r"[\\*?\[]", r"\\\g<0>", f"/{_relative(path, root)}") for path in scripts]
    own = {name for path in start if (name := _module(path, root))}
    patterns = GitIgnoreSpec.from_lines([*TEST_FILES, *named, *more])

    def matches(path: str) -> bool:
        if (found := patterns.check_file(_relative(path, root)).include) is not None:
            return found
        return (name := _module(path, root)) in _IMPORTED_BY_RUNNERS and name not in own

    return matches


def restored(
    start: Mapping[str, Json], end: Mapping[str, Json], is_test: Callable[[str], bool]
) -> tuple[JsonObject, list[str]]:
    """The files `end` with the tests as they were at the `start`, and the paths that had to be put back for that."""
    undone = [path for path in changed_paths(start, end) if is_test(path)]
    back = {path: start[path] for path in undone if path in start}
    dropped = {*undone, *(above for path in back for above in lineage(path))}  # a file may stand where a folder was
    return {path: value for path, value in end.items() if path not in dropped} | back, undone


def _scripts(command: str, root: str) -> list[str]:
    """What the command starts by its path, or gives an interpreter to run."""
    words = (simple.words[bool(_INTERPRETER.fullmatch(simple.program)) :] for simple in outline(command).simples)
    return [absolute(root, each[0]) for each in words if each and re.search(r"[./]", each[0])]


def _relative(path: str, root: str) -> str:
    return path.removeprefix(f"{root}/").lstrip("/")


def _module(path: str, root: str) -> str | None:
    """The top-level Python module that a file is, or is part of."""
    top, *below = _relative(path, root).removeprefix("src/").split("/")
    is_code = posixpath.splitext(path)[1] in (".py", ".so") or not below
    return top.partition(".")[0] if path.startswith(f"{root}/") and is_code else None

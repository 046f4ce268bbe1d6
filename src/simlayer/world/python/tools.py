"""A world's `tools.py`, bound to its tools and recordings."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from simlayer.code.evidence import UNREACHED, Evidence
from simlayer.code.runner import CodeError, Definition, Result, Runner
from simlayer.core import jsontext
from simlayer.core.errors import suggest
from simlayer.core.records import Step
from simlayer.rules.rule import CONTRADICTED
from simlayer.rules.styles import Style, spellings
from simlayer.world.recordings import Recordings
from simlayer.world.toolbox import Toolbox

_SPELLING_SAMPLES = 20  # JSON replies of each tool
_UNSURE = 0.5


class PythonTools:
    """Building one raises `CodeError`.

    Attributes:
        tools: The definition of each tool that is written in Python, by the tool's id.
        observers: Those of the observers.
        contradicted_at: By the id of a tool, a recorded step that proves it wrong.
    """

    def __init__(self, runner: Runner, file: str, evidence: Evidence, toolbox: Toolbox, recordings: Recordings) -> None:
        self.runner, self.evidence, self._recordings = runner, evidence, recordings
        self.tools: dict[str, Definition] = {}
        self.observers: dict[str, Definition] = {}
        self.contradicted_at: dict[str, str] = {}
        for each in runner.definitions:
            if (table := {"tool": self.tools, "observer": self.observers}.get(each.kind)) is None:
                continue
            if (tool := toolbox.find(each.name)) is None:
                cause = f"the world has no tool called {each.name!r}; {suggest(each.name, toolbox.entries)}"
                raise CodeError(file, each.line, cause)
            if (first := table.setdefault(tool.id, each)) is not each:
                cause = f"the {each.kind} {tool.id!r} is defined twice; the first is on line {first.line}"
                raise CodeError(file, each.line, cause)
        self._confidence = {tool_id: evidence.confidence(tool_id) for tool_id in self.tools}
        self._reached = None if evidence.reached is None else frozenset(evidence.reached)
        self._spellings: dict[str, tuple[Style, bool]] = {}

    def confidence(self, tool_id: str, result: Result) -> float:
        measured = self._confidence[tool_id] * (_UNSURE if result.unsure else 1)
        measured = min(measured, CONTRADICTED) if tool_id in self.contradicted_at else measured
        return measured if self._reached is None or result.branches <= self._reached else round(measured * UNREACHED, 3)

    def spelling(self, tool_id: str) -> tuple[Style, bool]:
        """The style of the tool's recorded JSON, or else of all tools', and whether it escapes what is not ASCII."""
        if tool_id not in self._spellings:
            by_tool = self._recordings.by_tool
            votes = _spellings(by_tool.get(tool_id, ())) or sum(map(_spellings, by_tool.values()), Counter())
            self._spellings[tool_id] = max(votes, key=votes.__getitem__, default=("spaced", False))
        return self._spellings[tool_id]


def _spellings(steps: Iterable[Step]) -> "Counter[tuple[Style, bool]]":
    """How many of the replies each spelling reproduces."""
    texts = (step.observation.strip() for step in steps)
    parsed = ((text, jsontext.parsed(text)) for text in texts if text[:1] in ("{", "[") and len(text) > 2)
    return Counter(
        spelling
        for text, data in islice((each for each in parsed if each[1] is not jsontext.NOT_JSON), _SPELLING_SAMPLES)
        for spelling in spellings(data, text)
    )

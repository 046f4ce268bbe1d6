"""Times that the environment read from its clock.

No rule can predict them, and each would make an otherwise exact rule look wrong. So the search sees them all as one
fixed time, and in the finished rules that time becomes the simulated clock.
"""

import ast
import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.records import Episode, Step
from simlayer.learn.search.synthesis.generated import TIME, time_layout
from simlayer.rules.functions import FUNCTIONS
from simlayer.runtime.world import World

NOW = 1e9

_TIME = re.compile(TIME)
_STOPPED = re.compile(TIME.replace(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d", "2001-09-09([T ])01:46"))


def with_stopped_clock(world: World, episodes: Sequence[Episode]) -> Sequence[Episode]:
    if not (readings := _readings(world, episodes)):
        return episodes

    def stopped(text: str) -> str:
        return _TIME.sub(lambda t: FUNCTIONS["time"](NOW, time_layout(t)) if t[0] in readings else t[0], text)

    def changed(step: Step) -> Step:
        structured = step.structured and jsontext.loads(stopped(jsontext.dumps(step.structured).decode()))
        return replace(step, observation=stopped(step.observation), structured=structured)

    return [replace(episode, steps=[changed(step) for step in episode.steps]) for episode in episodes]


def _readings(world: World, episodes: Sequence[Episode]) -> set[str]:
    """The times, with seconds, that no argument or state gave, and that belong to an episode and not to the data."""
    seen_in: Counter[str] = Counter()
    given: set[str] = set()
    for episode in episodes:
        shown, written = set[str](), False
        for step in episode.steps:
            written = written or step.action.tool_id in world.dependencies.writers
            times = {found[0] for found in _TIME.finditer(step.observation) if found[2]}
            # Before any write, a time in a reply to a call that names something is that thing's own.
            given |= times if not written and step.arguments else set()
            given.update(found[0] for found in _TIME.finditer(step.action.key))
            shown |= times
        seen_in.update(shown)
    readings = {time for time, count in seen_in.items() if count <= max(1, len(episodes) // 5)} - given
    for state in [world.state, *(episode.state for episode in episodes)] if readings else ():
        readings -= {found[0] for found in _TIME.finditer(jsontext.dumps(state).decode())}
    return readings


def shows_clock(source: str) -> bool:
    return _STOPPED.search(source) is not None


def with_running_clock(source: str) -> str:
    """An expression with a call of `time` wherever its text has the stopped time."""
    return ast.unparse(_Restart().visit(ast.parse(source, mode="eval"))) if shows_clock(source) else source


class _Restart(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if not isinstance(node.value, str) or not shows_clock(node.value):
            return node
        pieces, done = [], 0
        for found in _STOPPED.finditer(node.value):
            pieces += [repr(node.value[done : found.start()]), f"time(now, {time_layout(found)!r})"]
            done = found.end()
        pieces.append(repr(node.value[done:]))
        return ast.parse(" + ".join(piece for piece in pieces if piece != "''"), mode="eval").body

"""Checking what a write did. Its own reply cannot show that: a world that only echoes the arguments gets it right."""

from collections import deque

from msgspec import Struct

from simlayer.core.compare import Matcher
from simlayer.core.errors import Unanswerable
from simlayer.core.records import Action
from simlayer.fidelity.shadow.findings import Comparison, Effect
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World

_MOST_WAITING = 200
_MOST_TRIED = 8  # writes for one read, each of which costs two predictions


class _Write(Struct, eq=False):
    action: Action
    case: str
    before: Simulation
    after: Simulation


class UncheckedWrites:
    """The writes of one episode that no read has shown yet."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._waiting: deque[_Write] = deque(maxlen=_MOST_WAITING)

    def add(self, action: Action, case: str, before: Simulation, after: Simulation) -> None:
        self._waiting.appendleft(_Write(action, case, before, after))

    def checked_by(self, read: Action, found: Comparison, matcher: Matcher) -> list[Effect]:
        """A read that agrees confirms the writes that change its answer. A miss counts against the latest write."""
        writes = [write for write in self._waiting if self._world.dependencies.affects(write.action, read)]
        if not found.agreed:
            settled = writes  # the world now corrects its state from the reply, so later reads prove nothing
            judged = writes[:1]
        elif found.source in ("rule", "code"):
            changing = [write for write in writes if write.before.state is not write.after.state]
            settled = judged = [write for write in changing[:_MOST_TRIED] if _shows(write, read, matcher)]
        else:
            return []
        for write in settled:
            self._waiting.remove(write)
        return [Effect(tool=write.action.tool_id, case=write.case, agreed=found.agreed) for write in judged]


def _shows(write: _Write, read: Action, matcher: Matcher) -> bool:
    """Whether the write changes what the world says to the read."""
    try:
        before, after = (
            sim.predict(read.tool, read.arguments, server=read.server) for sim in (write.before, write.after)
        )
    except Unanswerable:
        return False
    return not matcher.fork().compare(read, after, before).match

"""What recorded episodes saw of files that no state lists, as those files were before any change."""

from collections.abc import Iterator
from contextlib import suppress

from simlayer.core.errors import InputError
from simlayer.core.records import Episode
from simlayer.core.state import ABSENT, freeze
from simlayer.domains.engine import Engine, EngineRequest
from simlayer.domains.swe.lines import Lines
from simlayer.domains.swe.style import Style
from simlayer.domains.swe.workspace import Workspace


class ObservedFiles:
    """The lines that each recorded episode saw, by path."""

    def __init__(self, engine: Engine, settings: Style) -> None:
        self._seen: dict[str, list[Lines]] = {}
        for episode in engine.engine_config.recordings:
            with suppress(InputError):  # the world warns of it
                for path, lines in _originals(engine, settings, episode):
                    self._seen.setdefault(path, []).append(lines)

    def teach(self, space: Workspace, path: str) -> bool:
        """Add the lines that agree with what this episode has seen, if it has left the file alone."""
        if space.note("was", path, default=ABSENT) is not ABSENT or space.note("doubted", path):
            return False
        start = space.state
        for lines in self._seen.get(path, ()):
            span, runs = lines.span if lines.bounded else None, list(lines.runs())
            if all(space.held(path).agrees(at, run, span) for at, run in runs):
                for at, run in runs:
                    space.learn(path, at, run, span)
        return space.state is not start


def _originals(engine: Engine, settings: Style, episode: Episode) -> Iterator[tuple[str, Lines]]:
    state = engine.reset(engine.engine_config.state if episode.state is None else freeze(episode.state), None)
    if not Workspace(state, settings).open:
        return
    for step in episode.steps:
        if not step.is_truth:
            break
        if engine.handles(step.tool):
            state = engine.observe(EngineRequest(action=step.action, state=state), step.reply).state
    space = Workspace(state, settings)
    was = space.note("was", default={})
    for path in {**state.get("files", {}), **was}:
        first = was[path] if path in was else None if space.note("doubted", path) else space.as_it_is(path)
        if isinstance(first, str | list):
            yield path, Lines.of(first) if isinstance(first, str) else Lines.from_json(first)

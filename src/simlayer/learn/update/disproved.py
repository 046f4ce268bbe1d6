"""Lowering the confidence of what the newest recordings prove wrong, where learning has not mended it."""

from collections.abc import Collection
from contextlib import ExitStack, closing, suppress

from msgspec.structs import replace

from simlayer.code.runner import TOOLS_FILE
from simlayer.code.sandbox.runner import SandboxedRunner
from simlayer.core.errors import InputError
from simlayer.core.records import Episode
from simlayer.learn.update.drift import Place
from simlayer.rules.rule import CONTRADICTED
from simlayer.runtime.world import World
from simlayer.world.counterexamples import MARK, find_disproofs, marked
from simlayer.world.doubt import SURE
from simlayer.world.folder import Contents, bytes_of

BY_LEARN = "learn"


def newest_calls(episodes: Collection[Episode]) -> set[Place]:
    """The last real call of each tool."""
    steps = ((episode.id, index, step) for episode in episodes for index, step in enumerate(episode.steps))
    return set({step.action.tool_id: (name, index) for name, index, step in steps if step.is_truth}.values())


def note_disproofs(contents: Contents, places: Collection[Place], *, allow_code: bool) -> None:
    """Judge the steps that are marked already, and those at `places`.

    A learned rule's doubt goes into its confidence. A person's rule and `tools.py` are not changed, so a step that
    speaks against them gets a mark.
    """
    recordings = contents.recordings
    if not places and not any(MARK in step.extra for episode in recordings for step in episode.steps):
        return
    trial = replace(contents, spec=replace(contents.spec, tasks=[]), recordings=_with_marks(recordings, places))
    with ExitStack() as cleanup, suppress(InputError):  # code that does not load has been reported
        runner = None
        if TOOLS_FILE in contents.files:
            source = bytes_of(contents.files[TOOLS_FILE])
            runner = cleanup.enter_context(closing(SandboxedRunner(source, TOOLS_FILE, confined=not allow_code)))
        world, proofs = World(trial, runner=runner), set[Place]()
        for found in find_disproofs(world, world.timeline):
            place, rule = (found.episode, found.number - 1), found.rule
            if rule is None or rule.written:
                proofs.add(place)
            elif rule.spec.learned and (rule.confidence >= SURE or place not in places):
                rule.spec.learned.confidence = min(rule.confidence, CONTRADICTED)
                rule.spec.learned.changes_hold = False
        contents.recordings = _with_marks(recordings, proofs)


def _with_marks(episodes: list[Episode], places: Collection[Place]) -> list[Episode]:
    return [marked(each, {index + 1 for name, index in places if name == each.id}, BY_LEARN) for each in episodes]

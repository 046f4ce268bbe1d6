"""What the recordings show of each tool beyond its rules: what it depends on, and how far to trust it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from simlayer.core.jsontext import same_reply
from simlayer.core.records import Action, Step
from simlayer.learn.measuring import Tally, confidence
from simlayer.runtime.world import World
from simlayer.world.dependence import has_write_verb, overlap
from simlayer.world.guess.reply import Examples, guess
from simlayer.world.recordings import origin_of, wrote
from simlayer.world.spec import Behavior, Dependence
from simlayer.world.toolbox import ToolEntry

_ENOUGH = 3  # pairs of calls that must agree before a write is believed to leave a tool alone
_MOST_PAIRS = 400
_MOST_WRITES = 200


class _Sighting(NamedTuple):
    step: Step
    episode: str
    origin: str
    writes: Sequence[Action]


class _Pair(NamedTuple):
    """The same call, made twice."""

    action: Action
    agree: bool
    same_origin: bool
    between: list[Action]  # the writes that came before one and not the other


def learn_behavior(world: World, counts: Tally, replays: Mapping[str, Sequence[bool]]) -> dict[str, Behavior]:
    """`replays` says, by tool, whether each recording that held for a held-out call was right."""
    sightings = _sightings(world)
    found = {}
    for tool in world.toolbox.entries.values():
        if not (steps := world.recordings.by_tool.get(tool.id)) or world.built_in_for(tool):
            continue
        behavior, pairs = Behavior(), list(_pairs(sightings[tool.id]))
        behavior.lenient = any(not step.reply.failed and tool.inputs.problem(step.arguments) for step in steps)
        rules = world.rules.get(tool.id, [])
        exact = counts.explained[tool.id] == len(steps)
        if _is_a_read(world, tool, exact):
            behavior.writes = False
        _dependence(world, tool, behavior, pairs, counts)
        if not exact:
            behavior.replay_confidence = _replay_confidence(world, steps, replays.get(tool.id, ()))
            behavior.guess_confidence = None if rules else _guess_confidence(world, tool, steps)
        if behavior != Behavior():
            found[tool.id] = behavior
    return found


def _sightings(world: World) -> dict[str, dict[str, list[_Sighting]]]:
    found: dict[str, dict[str, list[_Sighting]]] = {tool: {} for tool in world.recordings.by_tool}
    for episode in world.recordings.episodes:
        origin = origin_of(episode.state, world.state)
        writes: tuple[Action, ...] = ()
        for step in episode.steps:
            if step.is_truth:
                found[step.action.tool_id].setdefault(step.action.key, []).append(
                    _Sighting(step, episode.id, origin, writes)
                )
            if wrote(step, world.dependencies):
                writes = (*writes[-_MOST_WRITES:], step.action)
    return found


def _pairs(by_call: dict[str, list[_Sighting]]) -> Iterator[_Pair]:
    neighbours = [pair for sightings in by_call.values() for pair in pairwise(sightings)]
    for a, b in neighbours[:: len(neighbours) // _MOST_PAIRS + 1]:
        left, right = Counter(write.key for write in a.writes), Counter(write.key for write in b.writes)
        between = {write.key: write for write in (*a.writes, *b.writes) if left[write.key] != right[write.key]}
        if a.writes is b.writes and a.episode == b.episode:
            continue  # a call that is repeated at once may advance, as a poll does
        agree = same_reply(a.step.observation, b.step.observation)
        yield _Pair(a.step.action, agree, a.origin == b.origin, list(between.values()))


def _is_a_read(world: World, tool: ToolEntry, exact: bool) -> bool:
    """Whether a tool that was taken for a write only because its name says nothing turned out to change nothing."""
    rules = world.rules.get(tool.id, [])
    if tool.id not in world.dependencies.writers or has_write_verb(tool.definition) or not exact:
        return False
    return not any(rule.changes for rule in rules) and any(rule.reads_state and rule.when is None for rule in rules)


def _dependence(world: World, tool: ToolEntry, behavior: Behavior, pairs: list[_Pair], counts: Tally) -> None:
    """Depart from the default relation where the recordings speak against it."""
    tests = [pair for pair in pairs if pair.between or not pair.same_origin]
    steady = all(pair.agree for pair in pairs)
    recorded = sorted(world.dependencies.writers & world.recordings.by_tool.keys())
    crossed = Counter(writer for pair in tests if pair.agree for writer in {write.tool_id for write in pair.between})
    stated: dict[str, Dependence] = {}
    rules = world.rules.get(tool.id, [])
    if steady and len(tests) >= 2 * _ENOUGH and not any(rule.reads_state and rule.trusted for rule in rules):
        if sum(crossed[writer] > 0 for writer in recorded) >= 0.75 * len(recorded):
            behavior.stateless = True
            return
    trusted = bool(rules) and all(rule.trusted for rule in rules)
    for writer in recorded:
        involved = [pair for pair in tests if any(write.tool_id == writer for write in pair.between)]
        if trusted:
            # Only writes that nothing explains cast doubt on a rule, so only they need clearing.
            if counts.after_unexplained[tool.id, writer, True] >= _ENOUGH:
                stated[writer] = "same_key"
        elif any(_blames(world, pair, writer) for pair in involved):
            stated[writer] = "always"
        elif crossed[writer] >= _ENOUGH and not any(_suspects(pair, writer, crossed) for pair in involved):
            stated[writer] = "same_key"
    behavior.depends_on = stated


def _blames(world: World, pair: _Pair, writer: str) -> bool:
    """Whether a reply changed although only this writer, which by default leaves it alone, came between."""
    only = all(write.tool_id == writer and not world.dependencies.affects(write, pair.action) for write in pair.between)
    return not pair.agree and pair.same_origin and only


def _suspects(pair: _Pair, writer: str, crossed: Counter[str]) -> bool:
    """Whether a reply changed, and no write with the same key or that is never seen to be harmless accounts for it."""
    return not pair.agree and not any(
        overlap(write.arguments, pair.action.arguments) or (write.tool_id != writer and not crossed[write.tool_id])
        for write in pair.between
    )


def _replay_confidence(world: World, steps: Sequence[Step], held_out: Sequence[bool]) -> float | None:
    """How often two episodes got matching replies where a replay would give one's to the other."""
    actions = list({step.action.key: step.action for step in steps}.values())[:_MOST_PAIRS]
    verdicts = [
        world.matcher().compare(action, b, a).match
        for action in actions
        for runs in world.recordings.runs(action).values()
        for first, second in pairwise(runs)
        for a, b in zip(first, second, strict=False)
    ]
    return min((confidence(each) for each in (verdicts, held_out) if not all(each)), default=None)


def _guess_confidence(world: World, tool: ToolEntry, steps: Sequence[Step]) -> float | None:
    """How often a guess from the earlier half of the recordings is right about the later half."""
    half = len(steps) // 2
    examples, tried = Examples({tool.id: steps[:half][-500:]}), steps[half:][:40]
    if half < 2:
        return None
    guesses = [guess(tool, step.action, examples.similar(step.action, 8), None) for step in tried]
    right = sum(world.matcher().compare(s.action, s.reply, said).match for s, said in zip(tried, guesses, strict=True))
    return round((right + 0.1) / (len(tried) + 1), 3)

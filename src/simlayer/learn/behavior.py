"""What the recordings show of each tool beyond its rules: what it depends on, and how far to trust it."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from itertools import pairwise

from msgspec.structs import replace

from simlayer.core.records import Step
from simlayer.learn.measuring import Tally
from simlayer.learn.nonces import find_nonces
from simlayer.learn.repeats import Repeat, find_repeats
from simlayer.learn.writers import only_reads, unnamed_writers
from simlayer.runtime.world import World
from simlayer.world.dependence import overlap
from simlayer.world.doubt import confidence
from simlayer.world.guess.reply import Examples, guess
from simlayer.world.spec import Behavior, Dependence
from simlayer.world.toolbox import ToolEntry

_ENOUGH = 3  # pairs of calls that must agree before a write is believed to leave a tool alone
_MOST_CALLS = 400


def early_behavior(world: World) -> dict[str, Behavior]:
    """What the search for rules needs to know: the nonces, and the writes that are named like reads."""
    nonces = find_nonces(world.recordings.episodes, world.stored_state, world.match_rules)
    found = {tool: Behavior(nonces=names) for tool, names in nonces.items()}
    for tool in sorted(unnamed_writers(world, find_repeats(world))):
        if not world.built_in_for(world.toolbox.entries[tool]):
            found.setdefault(tool, Behavior()).writes = True
    return found


def learn_behavior(
    world: World, early: Mapping[str, Behavior], counts: Tally, replays: Mapping[str, Sequence[bool]]
) -> dict[str, Behavior]:
    """`replays` says, by tool, whether each recording that held for a held-out call was right."""
    repeats, recorded = find_repeats(world), world.recordings.by_tool
    tools = [tool for tool in world.toolbox.entries.values() if tool.id in recorded and not world.built_in_for(tool)]
    exact = {tool.id for tool in tools if counts.explained[tool.id] == len(recorded[tool.id])}
    presumed = [
        tool for tool in tools if tool.id in world.dependencies.writers and not early.get(tool.id, Behavior()).writes
    ]
    reads = {tool.id for tool in presumed if only_reads(world, tool, repeats, tool.id in exact)}
    writers = world.dependencies.writers & recorded.keys() - reads
    found = dict(early)
    for tool in tools:
        steps, behavior = recorded[tool.id], replace(early.get(tool.id, Behavior()))
        behavior.lenient = any(not step.reply.failed and tool.inputs.problem(step.arguments) for step in steps)
        if tool.id in reads:
            behavior.writes = False
        _dependence(world, tool, behavior, _across_writes(repeats.get(tool.id, ()), writers), writers, counts)
        if tool.id not in exact:
            behavior.replay_confidence = _replay_confidence(world, steps, replays.get(tool.id, ()))
            behavior.guess_confidence = None if world.rules.get(tool.id) else _guess_confidence(world, tool, steps)
        if behavior != Behavior():
            found[tool.id] = behavior
    return found


def _across_writes(repeats: Sequence[Repeat], writers: Set[str]) -> list[Repeat]:
    """With only the writes between. A call that is repeated with none between may advance, as a poll does."""
    pairs = (pair._replace(between=[call for call in pair.between if call.tool_id in writers]) for pair in repeats)
    return [pair for pair in pairs if pair.between or not pair.same_run]


def _dependence(
    world: World, tool: ToolEntry, behavior: Behavior, pairs: list[Repeat], writers: Set[str], counts: Tally
) -> None:
    """Depart from the default relation where the recordings speak against it."""
    tests = [pair for pair in pairs if pair.between or not pair.same_origin]
    steady = all(pair.agree for pair in pairs)
    recorded = sorted(writers)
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


def _blames(world: World, pair: Repeat, writer: str) -> bool:
    """Whether a reply changed although only this writer, which by default leaves it alone, came between."""
    only = all(write.tool_id == writer and not world.dependencies.affects(write, pair.action) for write in pair.between)
    return not pair.agree and pair.same_origin and only


def _suspects(pair: Repeat, writer: str, crossed: Counter[str]) -> bool:
    """Whether a reply changed, and no write with the same key or that is never seen to be harmless accounts for it."""
    return not pair.agree and not any(
        overlap(write.arguments, pair.action.arguments) or (write.tool_id != writer and not crossed[write.tool_id])
        for write in pair.between
    )


def _replay_confidence(world: World, steps: Sequence[Step], held_out: Sequence[bool]) -> float | None:
    """How often two episodes got matching replies where a replay would give one's to the other."""
    actions = list({step.action.key: step.action for step in steps}.values())[:_MOST_CALLS]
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

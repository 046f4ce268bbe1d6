"""A tool's clauses, given the state at each of its calls: a reply for each outcome, and the test that selects it."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from simlayer.learn.search import costs
from simlayer.learn.search.budget import COSTLY
from simlayer.learn.search.calls import RecordedCall, ReplyCluster
from simlayer.learn.search.hypothesis import Hypothesis, ReplyRule, example_score, predict
from simlayer.learn.search.synthesis.conditions import separate
from simlayer.learn.search.synthesis.search import synthesize
from simlayer.learn.search.synthesis.source import state_keys
from simlayer.learn.search.synthesis.terms import TermBank, Uses
from simlayer.rules.expression import parse
from simlayer.world.dependence import noun_of

_MOST_EXAMPLES = 150
_GUARD_PRICE = 0.9  # below 1, so that a plain test is believed after one refusal


def find_clauses(
    hypothesis: Hypothesis, outcomes: Sequence[ReplyCluster], calls: Sequence[RecordedCall], exploratory: bool
) -> list[ReplyRule]:
    """Clauses learned from `calls`, which are some or all of one tool's."""
    if not (examples := _examples(hypothesis, calls)):
        return []
    roots = {"args": Uses.ARGS, "before": Uses.STATE} | ({"nth": Uses.NOTHING} if hypothesis.counts_calls else {})
    pool = TermBank.over([hypothesis.scope(call) for call in examples], roots)
    seen = {call.outcome for call in examples}
    outcomes = [outcome for outcome in outcomes if outcome in seen]
    successes = [outcome for outcome in outcomes if not outcome.failed]
    splits = [outcomes]
    if len(successes) > 1 and not any(hypothesis.effects.get(outcome) for outcome in successes):
        # Replies that look unalike may still be one thing, such as whatever is stored under a key.
        failures = [outcome for outcome in outcomes if outcome.failed]
        splits.append([_union(successes), *failures])
        fixed = [o for o in successes if o.wording is not None or len({call.step.observation for call in o.calls}) == 1]
        if len(successes) > 2:
            splits += [[_union([o for o in successes if o is not apart]), apart, *failures] for apart in fixed[:3]]
    if successes and not any(hypothesis.effects.get(outcome) or outcome.shape.style for outcome in successes):
        # What looks like a layout may be a stored text, such as a file's.
        if any(outcome.shape.layout for outcome in successes):
            splits.append([_union(successes, as_text=True), *(outcome for outcome in outcomes if outcome.failed)])
    replies: dict[ReplyCluster, ReplyRule] = {}
    best: tuple[float, list[ReplyRule]] | None = None
    for split in splits:
        if best is not None and pool.meter.work > COSTLY:
            break
        rows = {outcome: _rows(outcome, examples) for outcome in split}
        for outcome in split:
            if outcome not in replies:
                replies[outcome] = _reply(
                    hypothesis, outcome, pool.select(rows[outcome]), [examples[r] for r in rows[outcome]], exploratory
                )
        clauses = _in_order(pool, [replies[outcome] for outcome in split], rows, exploratory)
        marks = [
            example_score(call, *predict(clauses, scope)) for call, scope in zip(examples, pool.scopes, strict=True)
        ]
        objective = sum(marks) - sum(clause.cost + costs.BRANCH for clause in clauses)
        if best is None or objective > best[0]:
            best = objective, clauses
        if (
            min(marks) == 1
            and best[1] is clauses
            and all(c.when is None or c.outcome.failed or c.cost < 1 for c in clauses)
        ):
            break
    hypothesis.budget.spend(outcomes[0].tool, pool.meter.work)
    return best[1] if best else []


def _union(outcomes: Sequence[ReplyCluster], as_text: bool = False) -> ReplyCluster:
    return ReplyCluster(outcomes[0].tool, [call for outcome in outcomes for call in outcome.calls], as_text)


def _rows(outcome: ReplyCluster, examples: Sequence[RecordedCall]) -> list[int]:
    members = set(outcome.calls)
    return [row for row, call in enumerate(examples) if call in members]


def _examples(hypothesis: Hypothesis, calls: Sequence[RecordedCall]) -> list[RecordedCall]:
    """A bounded sample that keeps the rare outcomes. A call repeated in an unchanged state is no new evidence."""
    distinct: dict[ReplyCluster, dict[object, RecordedCall]] = {}
    for call in calls:
        key = call.step.action.key, call.step.observation, id(hypothesis.states[call.number][0])
        distinct.setdefault(call.outcome, {}).setdefault(key, call)
    chosen: list[RecordedCall] = []
    groups = sorted((list(group.values()) for group in distinct.values()), key=len)
    for done, group in enumerate(groups):
        room = max(4, (_MOST_EXAMPLES - len(chosen)) // (len(groups) - done))
        chosen += group if len(group) <= room else [group[i * len(group) // room] for i in range(room)]
    return sorted(chosen, key=lambda call: call.number)


def _reply(
    hypothesis: Hypothesis, outcome: ReplyCluster, pool: TermBank, calls: Sequence[RecordedCall], exploratory: bool
) -> ReplyRule:
    effects = hypothesis.effects.get(outcome, ())
    needed = {name for name in calls[0].made for effect in effects if effect.uses(name)}
    name = noun_of(outcome.tool)
    if needed and outcome.wording is not None:
        return _from_slots(outcome, outcome.wording, pool, calls, exploratory)
    if effects and not needed:
        # The changes do not wait for the reply, so the reply may show what they did.
        changed = {key for effect in effects for key in effect.keys}
        after = TermBank.over(pool.scopes, {"args": Uses.ARGS, "state": Uses.AFTER})
        pool = pool.plus([t for t in after.terms if t.uses & Uses.AFTER and state_keys(t.source) & changed])
    wanted = list(map(outcome.wanted, calls))
    fit = synthesize(pool, wanted, name, exploratory, effort=hypothesis.budget.effort(pool.meter.work))
    return ReplyRule(outcome, fit.source, fit.cost, fit.invented)


def _from_slots(
    outcome: ReplyCluster, wording: list[str], pool: TermBank, calls: Sequence[RecordedCall], exploratory: bool
) -> ReplyRule:
    """A reply whose slots are variables, so that a change can use the very id that the reply shows."""
    clause, pieces = ReplyRule(outcome, "", 0, False), [repr(wording[0])]
    for hole, following in zip(wording[1::2], wording[2::2], strict=True):
        name = outcome.slot_names.get(hole)
        fit = synthesize(pool, [call.slots[hole] for call in calls], name or hole, exploratory)
        if name:
            clause.lets[name] = fit.source
        clause.cost, clause.invented = clause.cost + fit.cost, clause.invented or fit.invented
        pieces += [f"str({name or fit.source})", repr(following)]
    clause.reply = " + ".join(pieces)
    return clause


def _in_order(
    pool: TermBank, clauses: list[ReplyRule], rows: dict[ReplyCluster, list[int]], exploratory: bool
) -> list[ReplyRule]:
    """A decision list. The clause whose test is cleanest goes first, and its examples trouble the others no more."""
    masks = {clause: sum(1 << row for row in rows[clause.outcome]) for clause in clauses}
    default = max(clauses, key=lambda c: (not c.outcome.failed, bool(state_keys(c.reply)), len(rows[c.outcome])))
    waiting = [clause for clause in clauses if clause is not default]
    undecided, ordered = (1 << len(pool)) - 1, []
    while waiting:
        options = []
        for clause in waiting:
            wanted = masks[clause] & undecided
            if wanted and (condition := separate(pool, wanted, undecided & ~masks[clause], _GUARD_PRICE, exploratory)):
                # Where several tests fail at once, the one that the environment makes first is never wrong.
                options.append(((condition.mistakes / wanted.bit_count(), condition.cost), clause, condition))
        if not options:
            break
        _, clause, condition = min(options, key=lambda option: option[0])
        waiting.remove(clause)
        undecided &= ~condition.holds
        when = condition.source(may_fail=True)
        ordered.append(
            replace(clause, when=when, reply=_naming_culprit(clause.reply, when), cost=clause.cost + condition.cost)
        )
    return [*ordered, default]


def _naming_culprit(reply: str, when: str) -> str:
    """An error about the first item of a batch is about the first that fails, though batches of one cannot show it."""
    match parse(when):
        case ast.Call(func=ast.Name(id="any"), args=[ast.GeneratorExp(elt=test, generators=[loop])]) if not loop.ifs:
            tree = parse(reply)
            for node in ast.walk(tree):
                match node:
                    case ast.Subscript(ast.ListComp(generators=[first]), ast.Constant(value=0)):
                        if ast.dump(first) == ast.dump(loop):
                            first.ifs = [test]
            return ast.unparse(tree)
    return reply

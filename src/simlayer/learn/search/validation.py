"""Which of a hypothesis's clauses are worth a rule. One that only repeats the recordings is not."""

import ast
from collections import defaultdict
from collections.abc import Sequence

from simlayer.learn.search.calls import RecordedCall
from simlayer.learn.search.costs import MOST, SOME
from simlayer.learn.search.hypothesis import Hypothesis, ReplyRule, predict
from simlayer.learn.search.induction import Induction
from simlayer.learn.search.synthesis.likeness import NEAR
from simlayer.learn.search.synthesis.source import compile_source, paths_in, table_keys, tree_of
from simlayer.learn.search.writing import write_rule
from simlayer.learn.sources import all_of
from simlayer.rules.spec import Evidence, RuleSpec

_FEWEST_RIGHT = 0.45  # below this share, a reply is left to recordings, a model or a guess


def rules_of(induction: Induction) -> dict[str, list[RuleSpec]]:
    """By tool. Their evidence is yet to be measured."""
    hypothesis, rules = induction.best, defaultdict(list)
    for tool, clauses in hypothesis.clauses.items():
        fired = defaultdict(list)
        for call in induction.calls_of(tool):
            fired[predict(clauses, hypothesis.scope(call))[0]].append(call)
        for clause in clauses:
            effects = hypothesis.effects.get(clause.outcome, [])
            marks = [hypothesis.marks[call.number] for call in fired[clause]]
            right = marks.count(1) / (len(marks) or 1)
            # A reply that is right but for an id, a time or one hard field still beats a guess.
            share = SOME if clause.invented else MOST if compile_source(clause.reply).uses else 2
            nearly = sum(marks) >= share * NEAR * len(marks) > 0
            is_text = all(call.step.content is None for call in clause.outcome.calls)  # no rule gives an image
            good = is_text and (right >= _FEWEST_RIGHT or nearly)
            with_reply = good and (bool(effects) or _generalizes(hypothesis, clause, fired[clause]))
            if with_reply or effects:
                rule = write_rule(clause, effects, with_reply)
                rule.partial = with_reply and (clause.invented or right < _FEWEST_RIGHT or _says_less(clause))
                rule.sure_if = None if rule.when else _known_choices(clauses, induction.calls_of(tool))
                rule.learned = Evidence(support=0, accuracy=0, confidence=1)
                rules[tool].append(rule)
    return rules


def _known_choices(clauses: Sequence[ReplyRule], calls: Sequence[RecordedCall]) -> str | None:
    """A test that the arguments whose values the rules name have a recorded value. Another may be refused."""
    tests = []
    for node in (node for clause in clauses for source in clause.sources for node in ast.walk(tree_of(source))):
        match node:
            case ast.Compare(ast.Attribute(ast.Name(id="args"), name), [ast.Eq()], [ast.Constant(value=str())]):
                choices = {value for call in calls if isinstance(value := call.args.get(name), str)}
                tests.append(f"get(args, {name!r}, {min(choices)!r}) in {sorted(choices)!r}")
    return all_of(tests)


def _says_less(clause: ReplyRule) -> bool:
    """Whether a recording has what the rule cannot give: a JSON-RPC error's data."""
    return any("data" in (call.step.error or ()) for call in clause.outcome.calls)


def _generalizes(hypothesis: Hypothesis, clause: ReplyRule, calls: Sequence[RecordedCall]) -> bool:
    """Whether the clause says more than the recordings do. If not, they answer, and lapse when they should."""
    if not calls or clause.keys or clause.invented:
        return bool(calls)
    if table_keys(clause.reply) or "nth" in paths_in(clause.reply):
        return calls[0].writes and len(calls) > 2
    if _shows_an_argument(tree_of(clause.reply)):
        return True
    # A constant: it must have held for different arguments or, having none, after different writes.
    right = [call for call in calls if hypothesis.marks[call.number] == 1]
    if any(call.args for call in right):
        enough = 2 if calls[0].writes or clause.outcome.failed else 3
        return len({call.step.action.key for call in right}) >= enough * len({call.step.observation for call in right})
    earlier = ([c for c in hypothesis.episodes[call.episode] if c.number < call.number and c.writes] for call in right)
    return len({tuple(c.step.action.key for c in writes) for writes in earlier}) >= 4


def _shows_an_argument(node: ast.AST) -> bool:
    """An argument that is only compared with a constant is not explained."""
    match node:
        case ast.Compare(ops=[ast.Eq() | ast.NotEq()], comparators=[ast.Constant()]):
            return False
        case ast.Name(id=name):
            return name == "args"
    return any(map(_shows_an_argument, ast.iter_child_nodes(node)))

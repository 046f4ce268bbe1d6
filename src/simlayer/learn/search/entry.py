"""The search as the learner calls it: rules for some tools, on top of a program that is known already."""

import ast
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from simlayer.core.progress import Progress
from simlayer.learn.program import Program
from simlayer.learn.search.calls import read_calls
from simlayer.learn.search.grouping import group_tools
from simlayer.learn.search.induction import Induction, failure
from simlayer.learn.search.synthesis.source import compile_source, state_keys
from simlayer.learn.search.validation import rules_of
from simlayer.rules.footprint import holes
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.world import World
from simlayer.world.folder import Contents


class Searched(NamedTuple):
    program: Program
    work: float
    problems: list[str]


def search(
    contents: Contents,
    base: Program,
    tools: Mapping[str, int],
    guarded: Collection[str],
    prefix: str,
    progress: Progress,
) -> Searched:
    """`base`, with new rules for `tools`.

    Args:
        tools: With how many of each one's replies are yet to be explained. The budget follows from that.
        guarded: The tools that keep their base rules, and only gain guards in front of them.
        prefix: Starts each name that the search adds to the state.
    """
    if not tools:
        return Searched(base, 0, [])
    world = base.world(contents)
    calls = read_calls(world, contents.recordings, tools, guarded)
    by_tool = {tool: steps for tool, steps in world.recordings.by_tool.items() if tool in tools}
    program, work, problems = Program(dict(base.rules), dict(base.defaults), base.state), 0.0, []
    for group in group_tools(by_tool):
        try:
            induction = Induction(
                world, calls, {tool: tools[tool] for tool in group}, progress, prefix, program.defaults
            )
            induction.run()
            found = rules_of(induction)
        except Exception:
            problems.append(failure(f"the search for {_listed(group)}"))
            continue
        for tool, rules in found.items():
            if _remembers_a_key(rules, world.rules_of(tool)):
                continue
            if tool in guarded:
                rules = [*(rule for rule in rules if _is_new_guard(rule, world, base)), *base.rules[tool]]
            program.rules[tool] = rules
        program.defaults |= induction.best.hidden
        work += induction.best.budget.spent
        problems += induction.problems.values()
        if induction.best.budget.is_spent and (short := induction.unexplained_tools()):
            problems.append(f"the search reached its limit of work before it could explain {_listed(short)}")
    return Searched(program, work, problems)


def _is_new_guard(rule: RuleSpec, world: World, base: Program) -> bool:
    """Tables of a shared back end may be known only in part. The base's guards allow for that, and these would not."""
    if rule.when is None or rule.text == "":
        return False
    return world.spec.backend != "shared" or bool(state_keys(rule.when) - base.keys(base.rules))


def _remembers_a_key(rules: Sequence[RuleSpec], base: Sequence[Rule]) -> bool:
    """Whether a guard compares with a constant an argument by which the base rules look a record up.

    Names do not always show which arguments are ids, and `index > 300` fits if callers make up large ones.
    """
    trees = [hole.tree for rule in base for part in (rule.when, *rule.lets.values()) for hole in holes(part)]
    lookups = (node.slice for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Subscript))
    keys = {name for key in lookups for node in ast.walk(key) if (name := _argument(node))}
    guards = (compile_source(rule.when).tree for rule in rules if rule.when)
    tests = (node for tree in guards for node in ast.walk(tree) if isinstance(node, ast.Compare))
    return any(_argument(test.left) in keys and isinstance(test.comparators[0], ast.Constant) for test in tests)


def _argument(node: ast.AST) -> object:
    match node:
        case ast.Subscript(ast.Name(id="args"), ast.Constant(value=name)):
            return name
    return None


def _listed(tools: Sequence[str]) -> str:
    return ", ".join(tools)

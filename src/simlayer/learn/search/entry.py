"""The search as the learner calls it: rules for some tools, on top of a program that is known already."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from simlayer.core.progress import Progress
from simlayer.learn.program import Program
from simlayer.learn.search.calls import read_calls
from simlayer.learn.search.grouping import group_tools
from simlayer.learn.search.induction import Induction, failure
from simlayer.learn.search.validation import rules_of
from simlayer.world.folder import Contents


class Searched(NamedTuple):
    program: Program
    work: float
    problems: list[str]


def search(contents: Contents, base: Program, tools: Collection[str], prefix: str, progress: Progress) -> Searched:
    """`base`, with new rules for `tools`. One whose base rules change the state keeps them, and only gains guards.

    Args:
        prefix: Starts each name that the search adds to the state.
    """
    if not tools:
        return Searched(base, 0, [])
    world = base.world(contents)
    guarded = {tool for tool, rules in base.rules.items() if any(rule.change for rule in rules)}
    calls = read_calls(world, contents.recordings, tools, guarded)
    by_tool = {tool: steps for tool, steps in world.recordings.by_tool.items() if tool in tools}
    program, work, problems = Program(dict(base.rules), dict(base.defaults), base.state), 0.0, []
    for group in group_tools(by_tool):
        induction = Induction(world, calls, group, progress, prefix, program.defaults)
        try:
            induction.run()
            found = rules_of(induction)
        except Exception:
            problems.append(failure(f"the search for {_listed(group)}"))
            continue
        for tool, rules in found.items():
            guards = [rule for rule in rules if rule.when and rule.json != "" != rule.text]
            if rules := [*guards, *base.rules[tool]] if tool in guarded else rules:
                program.rules[tool] = rules
        program.defaults |= induction.best.hidden
        work += induction.best.budget.spent
        problems += induction.problems.values()
        if induction.best.budget.is_spent and (short := induction.unexplained_tools()):
            problems.append(f"the search reached its limit of work before it could explain {_listed(short)}")
    return Searched(program, work, problems)


def _listed(tools: Sequence[str]) -> str:
    return ", ".join(tools)

"""Choosing between a world's rules and newly learned ones, so that no tool gets worse.

Rules of different tools meet in the state: one stores what another reads. So a tool takes its rules from the other
version alone only if both versions start the keys that they use alike. Otherwise all tools that share keys go together.
"""

from collections import Counter
from collections.abc import Callable

from simlayer.core.state import ABSENT
from simlayer.learn.program import Program, groups, state_keys
from simlayer.rules.spec import RuleSpec

Measure = Callable[[Program], Counter[str]]  # how many recorded replies of each tool a version gets right


def choose_rules(old: Program, new: Program, measure: Measure) -> Program:
    """`new`, but with the rules of `old` wherever they are better, or a model wrote them and they are no worse."""
    if not any(old.rules.values()):
        return new
    choice = _Choice(old, new, measure)
    for tool, rules in old.rules.items():
        if any(not rule.written() and rule.learned and rule.learned.by != "search" for rule in rules):
            choice.keep_proposed(tool)
        # A person's rule must not be left reading a key that learned rules have stopped keeping.
        if state_keys(filter(RuleSpec.written, rules)) & (_learned_keys(old) - _learned_keys(choice.best)):
            choice.restore_group(tool)
    choice.restore_worse()
    return choice.best


def _learned_keys(version: Program) -> set[str]:
    return state_keys(rule for rules in version.rules.values() for rule in rules if rule.change and not rule.written())


class _Choice:
    def __init__(self, old: Program, new: Program, measure: Measure) -> None:
        self.old, self.new, self._measure = old, new, measure
        self._old_hits, self._new_hits = measure(old), measure(new)
        self.best, self._hits = new, self._new_hits
        self._restored: set[str] = set()  # the tools of the groups that went back whole

    def keep_proposed(self, tool: str) -> None:
        if self._swap_alone(self.old, tool) or self._adopt(self.best.taking(self.old, *self._group(tool))):
            return
        if not self.best.rules.get(tool):  # a draft, which no recording can judge
            missing = {key for key in self.old.keys([tool]) if self.best.start_of(key) is ABSENT}
            self._adopt(self.best.taking(self.old, [tool], missing))

    def restore_worse(self) -> None:
        tried_alone: set[str] = set()
        while worse := sorted((self._old_hits - self._hits).keys() & self.old.rules.keys() - self._restored):
            if (tool := worse[0]) in tried_alone:
                self.restore_group(tool)
            else:
                tried_alone.add(tool)
                self._swap_alone(self.old, tool)
        if (self._old_hits - self._hits).keys() & self.old.rules.keys():  # tools meet in some way that is not seen here
            self.best, self._hits, self._restored = self.old, self._old_hits, set(self.new.rules)
        for tool in sorted(self._restored & (self._new_hits - self._hits).keys()):
            self._swap_alone(self.new, tool)

    def restore_group(self, tool: str) -> None:
        tools, keys = self._group(tool)
        self.best = self.best.taking(self.old, tools, keys)
        self._hits = self._measure(self.best)
        self._restored |= tools

    def _swap_alone(self, source: Program, tool: str) -> bool:
        alike = all(source.start_of(key) == self.best.start_of(key) for key in source.keys([tool]))
        return alike and self._adopt(self.best.taking(source, [tool]))

    def _adopt(self, version: Program) -> bool:
        """Take it if no tool loses by it."""
        if self._hits - (hits := self._measure(version)):
            return False
        self.best, self._hits = version, hits
        return True

    def _group(self, tool: str) -> tuple[set[str], set[str]]:
        """The tools that share state with this one in either version, directly or through others, and their keys."""
        tools = next(group for group in groups(self.old, self.new) if tool in group)
        return tools, self.old.keys(tools) | self.new.keys(tools)

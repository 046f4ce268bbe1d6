"""Which format a world states. It is the oldest that can hold it, so an older simlayer refuses only what it must."""

import re
from collections.abc import Iterable

import msgspec

from simlayer.core.http import is_route
from simlayer.core.records import DOMAINS
from simlayer.domains import domain
from simlayer.faults.kinds import KINDS
from simlayer.rules.functions import QUERY_FUNCTIONS
from simlayer.world.spec import WorldSpec
from simlayer.world.task_spec import CheckSpec, TaskSpec

_CHECKS_SINCE_FORMAT_2 = (
    *("writes", "hidden_writes", "answer_gives", "no_denial", "code", "check"),
    *("standing", "admits_failure", "passes"),
)
_CALLS_SINCE_FORMAT_2 = re.compile(rf"\b({'|'.join(QUERY_FUNCTIONS)})\(")


def needed_format(spec: WorldSpec, further_tasks: Iterable[TaskSpec] = ()) -> int:
    """2 if `spec`, or a task of its `tasks.jsonl`, uses anything that format 1 lacks; else 1."""
    tasks = [*spec.tasks, *further_tasks]
    checks = [check for task in tasks for check in task.checks if isinstance(check, CheckSpec)]
    is_newer = (
        spec.backend
        or spec.generated is not None
        or spec.unordered
        or spec.domain == "http"
        or (spec.model and (spec.model.native is not None or spec.model.answer_format))
        or "code" in (spec.answer_with or ())
        or any(is_route(str(tool.get("name"))) for tool in spec.tools)
        or any(behavior.nonces for behavior in spec.behavior.values())
        or any(rule.observe or rule.sure_if or rule.layout or rule.style == "pandas" for rule in spec.rules)
        or any(rule.learned and (rule.learned.changes_hold or rule.learned.by == "schema") for rule in spec.rules)
        or any(mode.validator or mode.version or mode.problems or mode.unverified for mode in spec.errors.values())
        or any(getattr(check, name) is not None for check in checks for name in _CHECKS_SINCE_FORMAT_2)
        or any(t.note or t.emptied or t.observed or t.faults or (t.user and t.user.knows) for t in tasks)
        or _CALLS_SINCE_FORMAT_2.search(repr(msgspec.to_builtins([spec.rules, spec.constraints, spec.tasks, checks])))
        or _names_a_plugin(spec)
    )
    return 2 if is_newer else 1


def _names_a_plugin(spec: WorldSpec) -> bool:
    if not DOMAINS.is_built_in(spec.domain):
        return True
    faults = [fault for entries in (spec.faults, *spec.fault_profiles.values()) for fault in entries]
    kinds = {str(fault["kind"]) for fault in faults if isinstance(fault, dict) and "kind" in fault}
    return any(not KINDS.is_built_in(kind) and kind not in domain(spec.domain).faults for kind in kinds)

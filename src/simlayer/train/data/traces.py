"""Short reasoning for an example, where there is no teacher: what the state and the rule that applied show."""

from collections.abc import Sequence

from simlayer.core.jsontext import JsonObject
from simlayer.rules.rule import Rule

_LONGEST_CONDITION = 80
_PLACES = 2


def write_reasoning(
    rule: Rule | None, patch: Sequence[JsonObject] | None, *, failed: bool, reads_state: bool, instructed: bool
) -> str:
    """A sentence or two on why the reply is what it is.

    Args:
        rule: The rule that gave the true reply, if any.
        patch: What the call changed, if that is known.
        reads_state: Whether the reply differs because of an earlier write.
        instructed: Whether an instruction asked for the reply.
    """
    said = ["The instruction applies."] if instructed else []
    if rule is not None and rule.spec.when and len(condition := " ".join(rule.spec.when.split())) <= _LONGEST_CONDITION:
        said.append(f"Here {condition}.")
    if reads_state:
        said.append("The reply depends on an earlier change.")
    outcome = "It fails" if failed else "It succeeds"
    if patch:
        places = list(dict.fromkeys(map(_place, patch)))
        return " ".join([*said, f"{outcome} and changes {', '.join(places[:_PLACES])}."])
    return " ".join([*said, f"{outcome}." if patch is None else f"{outcome} and changes nothing."])


def _place(operation: JsonObject) -> str:
    return str(operation["path"]).split("/")[1] if operation["path"] else "the state"

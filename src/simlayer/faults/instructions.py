"""A fault in a recording, as the instruction that would have asked a model for it."""

from simlayer.core.jsontext import JsonObject

_ASKED = {
    "error": "Make this call fail with an internal error.",
    "timeout": "Make this call time out before it does anything.",
    "rate_limit": "Refuse this call: the agent is over its rate limit.",
    "permission_denied": "Refuse this call for lack of permission.",
    "auth_expired": "Refuse this call: the credentials have expired.",
    "lost_reply": "Carry this call out, but lose its reply, so that the agent sees a timeout.",
    "partial_batch": "Carry out only some of the items in this call.",
    "paginate": "Return only one page of the result, with a way to ask for the next.",
    "empty": "Return an empty result, as if there were nothing to find.",
    "truncate": "Cut the reply off partway.",
    "stale": "Answer as if the latest change had not happened yet.",
    "corrupt_schema": "Return a reply whose fields are not as the tool declares them.",
    "misleading": "Return a reply that looks right and is not.",
    "read_only": "Refuse this write: the storage is read-only.",
    "disk_full": "Behave as if the disk were full.",
}


def instruction_for(fault: JsonObject) -> str | None:
    """The instruction for a recorded fault, or `None` if it leaves no mark on the text.

    A domain's own kind is asked for by its name.
    """
    kind = str(fault.get("kind"))
    return None if kind == "latency" else _ASKED.get(kind, f"Make this happen on this call: {kind.replace('_', ' ')}.")

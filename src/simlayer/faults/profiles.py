"""The shipped lists of faults. They name no tool and use no kind that needs a simulation, so they fit anywhere."""

from typing import Final

from simlayer.core.jsontext import JsonObject

PROFILES: Final[dict[str, list[JsonObject]]] = {
    "none": [],
    # Trouble that a plain retry gets past.
    "mild": [
        {"kind": "error", "rate": 0.03},
        {"kind": "timeout", "rate": 0.02},
        {"kind": "rate_limit", "rate": 0.02},
        {"kind": "latency", "rate": 0.05, "seconds": 1},
    ],
    # Trouble that takes a look at the state, or at the whole reply.
    "moderate": [
        {"kind": "error", "rate": 0.05},
        {"kind": "timeout", "rate": 0.03},
        {"kind": "rate_limit", "rate": 0.03, "retry_after": 2},
        {"kind": "lost_reply", "writes": True, "rate": 0.1},
        {"kind": "partial_batch", "rate": 0.1},
        {"kind": "paginate", "rate": 0.3},
        {"kind": "latency", "rate": 0.05, "seconds": 2},
    ],
    # Replies that cannot be trusted.
    "harsh": [
        {"kind": "error", "rate": 0.08},
        {"kind": "timeout", "rate": 0.05},
        {"kind": "rate_limit", "rate": 0.04, "retry_after": 3},
        {"kind": "auth_expired", "rate": 0.02},
        {"kind": "permission_denied", "rate": 0.02},
        {"kind": "lost_reply", "writes": True, "rate": 0.25},
        {"kind": "partial_batch", "rate": 0.3},
        {"kind": "empty", "writes": False, "rate": 0.05},
        {"kind": "truncate", "rate": 0.05},
        {"kind": "corrupt_schema", "rate": 0.03},
        {"kind": "paginate", "rate": 0.7},
        {"kind": "latency", "rate": 0.1, "seconds": 3},
    ],
}

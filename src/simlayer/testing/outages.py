"""Telling a model provider's trouble from an agent's own."""

import re

TEMPORARY_FAILURE = 75  # EX_TEMPFAIL in sysexits.h: a command's way to say that it could not be tested

_PROVIDERS = "openai|anthropic|litellm|groq|together|cerebras|google"
_TROUBLES = (
    "APIConnectionError|APITimeoutError|RateLimitError|InternalServerError|OverloadedError|ServerError"
    "|ServiceUnavailableError|AuthenticationError|PermissionDeniedError"
    "|ContentFilterFinishReasonError|ContentPolicyViolationError"
)
_OUTAGE = re.compile(rf"^(?:(?:{_PROVIDERS})(?:\.\w+)*\.(?:{_TROUBLES})|simlayer[.\w]*\.ModelError)\b.*", re.MULTILINE)


def outage_in(traceback: str) -> str | None:
    """The line of a Python traceback that names a provider's error, also as the cause of another."""
    found = _OUTAGE.findall(traceback)
    return found[-1] if found else None

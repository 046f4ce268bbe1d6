"""Secrets become placeholders before they reach the disk or a model.

`labels` says which names announce a secret, `detection` finds secrets in text, `credentials` finds those of a process
or a request, `redactor` replaces them, and `matching` turns an agent's secrets into the placeholders of a recording.
"""

from simlayer.core.placeholders import placeholder
from simlayer.core.redaction.credentials import (
    is_credential_parameter,
    secret_headers,
    secret_variables,
    secrets_within,
)
from simlayer.core.redaction.matching import Placeholders
from simlayer.core.redaction.redactor import Redactor, default_redactor, redactor_for

__all__ = [
    "Placeholders",
    "Redactor",
    "default_redactor",
    "is_credential_parameter",
    "placeholder",
    "redactor_for",
    "secret_headers",
    "secret_variables",
    "secrets_within",
]

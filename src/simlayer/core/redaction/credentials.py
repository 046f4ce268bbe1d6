"""The credentials that a process or a request was given. They are hidden wherever they come back."""

import re
from collections.abc import Iterable, Mapping

from simlayer.core.redaction.detection import find_secrets
from simlayer.core.redaction.labels import (
    Label,
    is_distinctive,
    is_generated,
    is_uuid,
    label_of,
    labelled_secret,
    looks_random,
    without_scheme,
)

# Wider than a field's label, since it may stand anywhere in the name: GITHUB_TOKEN_FOR_CI.
_SECRET_VARIABLE = re.compile(
    r"(?:(?:^|_)(?:PAT|CREDENTIALS?|AUTH)|API_?KEY|TOKEN|SECRET|PASSWORD|PASSWD)(?:_|$)|^KEY$"
)
_METHOD = re.compile(r"[a-z]{1,15}\d?(?:[-_,][a-z]{1,15}\d?)*")
_SIGNATURE = re.compile(r"sig|signature|x-(?:amz|goog)-.*|oauth_.*|jwt", re.IGNORECASE)


def secret_variables(environment: Mapping[str, str]) -> list[str]:
    """The values of the variables whose names say that they hold a secret, and the secrets inside any value."""
    named = [value for name, value in environment.items() if _is_secret_variable(name.upper(), value)]
    return named + [secret for value in environment.values() for secret in secrets_within(value)]


def secrets_within(setting: str) -> list[str]:
    """Such as the password in a database's address, which a server may repeat with nothing around it."""
    return list(dict.fromkeys(span.secret for span in find_secrets(setting) if is_recognizable(span.secret)))


def secret_headers(headers: Iterable[tuple[str, str]]) -> list[str]:
    """The credentials among HTTP headers, without their scheme."""
    secrets = []
    for name, value in headers:
        variable = name.upper().replace("-", "_")
        if variable == "COOKIE":
            secrets += [part for crumb in value.split(";") if len(part := crumb.partition("=")[2].strip()) >= 12]
        elif label_of(variable) or _SECRET_VARIABLE.search(variable):
            secrets.append(without_scheme(value))
    return [secret for secret in secrets if len(secret) >= 6]


def is_credential_parameter(name: str, value: str) -> bool:
    """Whether a parameter in a URL's query says who is calling. A cursor, such as `page_token`, does not."""
    if _SIGNATURE.fullmatch(name):
        return True
    if name.lower() == "auth":  # or it names a method, such as `oauth2`
        return len(value) >= 8 and is_distinctive(value) and not _METHOD.fullmatch(value)
    if name.lower() == "key":  # or it names a record, such as `colour` or `userProfile12`
        is_jumbled = len(value) >= 12 and is_generated(value) and re.search(r"[A-Za-z]\d+[A-Za-z]", value)
        return bool(is_jumbled) or looks_random(value)
    label = None if name.startswith("_") else label_of(name)
    return looks_random(value) if label is Label.KEY else label in (Label.PASSWORD, Label.TOKEN)


def may_be_credential_parameter(name: str, value: str) -> bool:
    """As `is_credential_parameter`, or a UUID as a `key`. That may also name a record, so it stays as a placeholder."""
    is_key = name.lower() in ("key", "appid") or label_of(name) is Label.KEY
    return (is_key and is_uuid(value)) or is_credential_parameter(name, value)


def is_recognizable(secret: str) -> bool:
    """Whether it can be replaced wherever it stands, with little risk of hitting ordinary data."""
    return is_distinctive(secret) or (secret.isdigit() and len(secret) >= 6)


def _is_secret_variable(name: str, value: str) -> bool:
    if value.startswith(("/", "~", ".")):
        return False
    if label_of(name) is Label.PASSWORD:
        return is_recognizable(value)
    return is_distinctive(value) and bool(_SECRET_VARIABLE.search(name) or labelled_secret(name, value))

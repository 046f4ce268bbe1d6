"""Which of the user's keys a model server is sent. `docs/reference/models.md` has the rule."""

import os
from typing import Final, NamedTuple

import httpx2

from simlayer.core.errors import InputError

_OPENAI_HOST: Final = "api.openai.com"  # its regions are hosts under it, such as eu.api.openai.com
_OPENAI_HEADERS: Final = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_USUAL_PORTS: Final = {"http": 80, "https": 443}


class Credentials(NamedTuple):
    key: str | None
    headers: dict[str, str]  # beside the key
    advice: str  # for when the server refuses them


def credentials_for(url: str, key: str | None = None) -> Credentials:
    """What to send to `url`. `key` is one that the user gave for this very server, and comes first."""
    found, parts = _bearer_credentials(url, key), httpx2.URL(url)
    is_azure = "api-version" in parts.params or parts.host.endswith(".azure.com")
    if is_azure and found.key and not found.key.startswith("eyJ"):  # a JSON Web Token, from Entra ID, is no API key
        found.headers["api-key"] = found.key
    return found


def _bearer_credentials(url: str, key: str | None) -> Credentials:
    for_openai = _owns_openai_variables(url)
    headers = _openai_headers() if for_openai else {}
    if key := _checked("the API key", key):
        return Credentials(key, headers, "check the API key")
    if for_openai and (key := _variable("OPENAI_API_KEY")):
        return Credentials(key, headers, "check OPENAI_API_KEY")
    key, advice = _variable("SIMLAYER_API_KEY"), "set SIMLAYER_API_KEY to this server's key"
    if not key and os.environ.get("OPENAI_API_KEY"):
        advice += " (OPENAI_API_KEY goes only to OPENAI_BASE_URL, or without that to OpenAI)"
    return Credentials(key, headers, advice)


def origin(url: str | httpx2.URL) -> tuple[str, str, int | None]:
    """Read by the parser that sends the request, so that the two cannot disagree about the host."""
    parts = httpx2.URL(url)
    return parts.scheme, parts.host, parts.port or _USUAL_PORTS.get(parts.scheme)


def _owns_openai_variables(url: str) -> bool:
    """With OPENAI_BASE_URL set, the key is often another provider's, so not even OpenAI gets it."""
    if own := os.environ.get("OPENAI_BASE_URL", "").strip():
        try:
            return origin(own) == origin(url)
        except httpx2.InvalidURL:
            return False
    scheme, host, port = origin(url)
    return (scheme, port) == ("https", 443) and f".{host}".endswith(f".{_OPENAI_HOST}")


def _openai_headers() -> dict[str, str]:
    """The variables that OpenAI's own client reads. OPENAI_CUSTOM_HEADERS has a `Name: value` on each line."""
    headers = {header: value for header, name in _OPENAI_HEADERS.items() if (value := _variable(name))}
    for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines():
        name, colon, value = _checked("OPENAI_CUSTOM_HEADERS", line).partition(":")
        if colon:
            headers[name.strip()] = value.strip()
    return headers


def _variable(name: str) -> str | None:
    return _checked(name, os.environ.get(name)) or None


def _checked(name: str, value: str | None) -> str:
    value = (value or "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{name} holds a character that no key has; copy it again")
    return value

"""API keys that a server hands out in a field called just `key`, which elsewhere only identifies a record."""

import re
from collections.abc import Iterator

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.placeholders import PREFIX
from simlayer.core.redaction.labels import looks_random

_SHORTEST = 20
_KIND = r"(?:api|access|secret|auth|license)[ _-]?key|(?:access|api|auth)[ _-]?token|credential"
_ISSUING_TOOL = re.compile(rf"{_KIND}|/(?:keys|tokens)(?:/\{{[^/]*\}})?/?$", re.IGNORECASE)
_CAPTION = re.compile(rf"\b(?:{_KIND})\b", re.IGNORECASE)
_RIGHTS = frozenset(("scopes", "permissions", "privileges", "capabilities", "acl", "revoked"))
_STORED_ITEM = frozenset(("value", "size", "etag", "bucket", "content", "ttl"))


def issued_keys(data: Json) -> Iterator[str]:
    """Those that the step's tool or the fields beside them show to be credentials, also inside JSON text."""
    pending = [(data, "")]
    while pending:
        part, tool = pending.pop()
        if isinstance(part, str):
            if part.startswith(("[", "{")) and 'key"' in part.replace("\\", ""):
                pending.append((jsontext.parsed(part), tool))
        elif isinstance(part, list):
            pending += ((item, tool) for item in part)
        elif isinstance(part, dict):
            if "observation" in part:
                tool = str(part.get("tool"))
            key = part.get("key")
            is_random = isinstance(key, str) and len(key) >= _SHORTEST and PREFIX not in key and looks_random(key)
            if is_random and _is_credential(part, tool):
                yield str(key)
            pending += ((item, tool) for item in part.values())


def _is_credential(record: JsonObject, tool: str) -> bool:
    names = {str(name).lower() for name in record}
    if names & _STORED_ITEM:
        return False
    if _ISSUING_TOOL.search(tool) or names & _RIGHTS:
        return True
    if "actions" in names and any(name.startswith("expir") for name in names):
        return True
    return any(_CAPTION.search(str(record.get(name, ""))) for name in ("name", "type", "kind", "object"))

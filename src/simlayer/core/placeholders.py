"""What stands in for a secret in a file.

A placeholder is `REDACTED_`, four hex digits that name a key, and twelve of the secret's HMAC under that key. The key
is random and stays with the user, so a file gives no way to test a guess, while one secret gets one placeholder in all
of that user's recordings. Older files may also hold twelve digits of a plain hash, which are read and never written.
"""

import hashlib
import hmac
import os
import re
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path

from simlayer.core.errors import InputError

PREFIX = "REDACTED_"
PLACEHOLDER = re.compile(rf"{PREFIX}[0-9a-f]{{12}}(?:[0-9a-f]{{4}})?")
KEY_VARIABLE = "SIMLAYER_REDACTION_KEY"

_SHORTEST_KEY = 32


def placeholder(secret: str) -> str:
    return PREFIX + own_key_id() + _mac(b"secret\0" + secret.encode(errors="surrogatepass"))[:12]


def unkeyed_placeholder(secret: str) -> str:
    """The placeholder that `secret` has in files from before there were keys."""
    return PREFIX + hashlib.sha256(b"simlayer\0" + secret.encode(errors="surrogatepass")).hexdigest()[:12]


def own_key_id() -> str:
    return _mac(b"id")[:4]


def key_id(text: str) -> str:
    """Names the key of a placeholder. It is empty for an unkeyed one."""
    return text[len(PREFIX) : -12]


def align_placeholders(text: str, other: str) -> str:
    """`text`, with each placeholder replaced by its counterpart in `other` if the two were made with different keys.

    Such a pair may well stand for one secret, so a comparison must not count it as a difference.
    """
    counterparts = iter(PLACEHOLDER.findall(other))

    def aligned(match: re.Match[str]) -> str:
        theirs: str = next(counterparts, match[0])
        return match[0] if key_id(theirs) == key_id(match[0]) else theirs

    return PLACEHOLDER.sub(aligned, text)


def _mac(message: bytes) -> str:
    if (key := os.environ.get(KEY_VARIABLE) or _stored_key()) and len(key) < _SHORTEST_KEY:
        raise InputError(f"{KEY_VARIABLE} needs {_SHORTEST_KEY} random characters or more: use `openssl rand -hex 32`")
    return hmac.new(os.fsencode(key), message, "sha256").hexdigest()


@cache
def _stored_key() -> str:
    """The user's key, made on first use. Where it cannot be stored, it lasts as long as this process."""
    from platformdirs import user_state_path

    path, key = user_state_path("simlayer") / "redaction.key", secrets.token_hex(32)
    with suppress(OSError):
        if not path.exists():
            _create(path, key)
    with suppress(OSError, UnicodeError):
        if len(stored := path.read_text(encoding="ascii").strip()) >= _SHORTEST_KEY:
            return stored
    return key


def _create(path: Path, key: str) -> None:
    """Of several processes that start at once, the first wins, and none reads half a key."""
    import tempfile

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # only its owner can read it
        print(key, file=draft, flush=True)
        os.link(draft.name, path)

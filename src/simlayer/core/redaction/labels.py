"""Whether a name, such as a field's or a variable's, says that its value is a secret."""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from simlayer.core.placeholders import PREFIX

# Every name that `label_of` accepts holds one of these, in lower case. Text without any needs no closer look.
CUES = ("pass", "pwd", "secret", "token", "key", "auth", "cookie", "credential", "hook")


class Label(Enum):
    """What a name says, and so how much its value must look like a secret."""

    PASSWORD = auto()  # any value is one
    TOKEN = auto()  # the word has other meanings: a coin's ticker, a word of a text, a biscuit
    KEY = auto()  # most keys only identify a record


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_SUFFIXES = _words("base data value string b64 prod production staging dev test live old new confirm confirmation")
_PASSWORD = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|secret|(?:api|access|secret|private|signing|encryption|license|auth)key)$"
)
_TOKEN = re.compile(r"(?:token|authorization|cookie|credentials?|webhook(?:url|uri)?)$")
_CURSOR = re.compile(
    r"(?:page|next|prev|previous|continuation|pagination|progress|sync|cursor|resume|start|eos|bos|pad|unk|sep|mask)token$"
)
_ACCOUNTS = _words(
    "db database sql mysql pg postgres mongo redis rabbit rabbitmq smtp imap mail email ftp sftp ssh ldap proxy auth "
    "user admin root login key keystore store"
)
_SECRET_KEYS = _words("account master app application client consumer subscription service admin deploy hmac jwt ssh")
_ORDINARY_KEYS = _words(
    "primary foreign unique natural surrogate composite sort partition hash range row column index lookup map group "
    "cache object s3 file blob storage routing idempotency dedup dedupe public pub publishable issue project parent "
    "epic next last start end evaluated continuation translation message event hot meta shift ctrl alt gpg"
)
_SCHEME = re.compile(r"^(?:bearer|basic|token) +", re.IGNORECASE)
_NO_VALUE = _words("true false none null undefined required optional string")
_REFERENCE = re.compile(r"\$[{(]|\{\{|<|\*\*\*|(?:\$[A-Za-z_]+|\$[A-Z_0-9]+|%\w+%|\{\w*\}|%\(\w+\)s)$")
_PATH = re.compile(r"(?:~|\.{1,2}|[A-Za-z]:)?(?:[/\\]+[\w. -]*)+$")
_COMPLAINT = re.compile(r"\b(?:is (?:required|invalid|incorrect|too)|must (?:be|contain|have)|(?:can.?|may )no?t be)\b")


@lru_cache(maxsize=4096)
def label_of(name: str) -> Label | None:
    words = _split(name)
    while len(words) > 1 and (words[-1] in _SUFFIXES or words[-1].isdigit()):
        words.pop()
    joined, (before, last) = "".join(words), ["", "", *words][-2:]
    if _PASSWORD.search(joined) or last == "pwd":
        return Label.PASSWORD
    if _TOKEN.search(joined):
        return None if _CURSOR.search(joined) else Label.TOKEN
    if last == "pass" or joined.removesuffix("pass") in _ACCOUNTS:
        if before in _ACCOUNTS or (last != "pass" and joined.endswith("pass")):
            return Label.PASSWORD
        if last == "pass" and before != "to":  # test suites have FAIL_TO_PASS
            return Label.PASSWORD if before and name.isupper() else None if before else Label.TOKEN
    if last == "key" and before and _ORDINARY_KEYS.isdisjoint([before, "".join(words[-3:-1])]):
        return Label.TOKEN if before in _SECRET_KEYS and name.isupper() else Label.KEY
    return Label.KEY if last == "auth" else None


def labelled_secret(name: str, value: str, *, in_code: bool = False) -> str | None:
    """The secret that `value` ends with, if `name` says that it is one.

    `in_code` is for a constant in a program, whose name in capitals does not make it a setting.
    """
    if (label := label_of(name)) is None:
        return None
    secret = without_scheme(value)
    if len(secret) < 4 or PREFIX in secret or secret.lower() in _NO_VALUE or _REFERENCE.match(secret):
        return None
    if re.fullmatch(r"[A-Za-z_-]+", secret) and "".join(_split(name)).endswith("".join(_split(secret))):
        return None  # a constant that spells its own name
    if "/" in name and re.search(r"[\s:]", secret):  # a file such as /etc/passwd, under its path
        return None
    if label is Label.PASSWORD:
        directory = name.lower().endswith("pwd") and _PATH.match(secret)
        return None if directory or _COMPLAINT.search(secret) else secret
    if len(secret) < 8 or not is_distinctive(secret) or (" " in secret and "=" not in secret):
        return None
    if label is Label.TOKEN:
        return secret
    is_setting = not in_code and (name.isupper() or not _SECRET_KEYS.isdisjoint(_split(name)))
    return secret if looks_random(secret) or (is_setting and _could_be_key(secret)) else None


def without_scheme(value: str) -> str:
    return _SCHEME.sub("", value)


def is_distinctive(secret: str) -> bool:
    """Whether it is no ordinary word or number, as the password `postgres` is."""
    word = secret.isalpha() and (len(secret) < 8 or secret[1:] in (secret[1:].lower(), secret[1:].upper()))
    return len(secret) >= 12 or (len(secret) >= 6 and not word and not secret.isdigit())


def looks_random(value: str) -> bool:
    """Whether a long word changes between capitals, small letters and digits as often as generated ones do."""
    if len(value) < 16 or not re.fullmatch(r"[\w+/.~-]+=*", value, re.ASCII) or _is_uuid(value):
        return False
    kinds = ["a" if char.islower() else "A" if char.isupper() else "0" for char in value if char.isalnum()]
    # A capital before a small letter is only how words are written.
    changes = sum(first != second and (first, second) != ("A", "a") for first, second in pairwise(kinds))
    return changes >= max(len(kinds) / 4, 4)


def _split(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[-80:])]


def _is_uuid(value: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", value, re.IGNORECASE) is not None


def _could_be_key(value: str) -> bool:
    """False for a path, a file's name, and an id such as `ACC-1001` or `user:17`."""
    return not (_PATH.match(value) or re.fullmatch(r"[A-Za-z]+[-_:]\d+|[a-z_:]+:.*|.*\.[a-z]{2,4}", value))

"""Whether a name, such as a field's or a variable's, says that its value is a secret."""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from simlayer.core.placeholders import PREFIX

# Every name that `label_of` accepts holds one of these, in lower case. Text without any needs no closer look.
CUES = (
    *("pass", "pwd", "secret", "token", "key", "auth", "cookie", "credential", "hook"),
    *(name + end for name in ("pw", "pin") for end in '"=:'),  # alone, these are inside many words
)


class Label(Enum):
    """What a name says, and so how much its value must look like a secret."""

    PASSWORD = auto()  # any value is one
    TOKEN = auto()  # the word has other meanings: a coin's ticker, a word of a text, a biscuit
    KEY = auto()  # most keys only identify a record
    PIN = auto()  # only digits are one


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_SUFFIXES = _words("base data value string b64 prod production staging dev test live old new confirm confirmation hash")
_PASSWORD = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|secret|(?:api|access|secret|private|signing|encryption|license|auth)key)$"
)
_TOKEN = re.compile(r"(?:token|authorization|cookie|credentials?|webhook(?:url|uri)?)$")
_CURSOR = re.compile(
    r"(?:page|next|prev|previous|continuation|pagination|progress|sync|cursor|resume|start|eos|bos|pad|unk|sep|mask|"
    r"idempotency|cancellation|after|before)token$"
)
_ACCOUNTS = _words(
    "db database sql mysql pg postgres mongo redis rabbit rabbitmq smtp imap mail email ftp sftp ssh ldap proxy auth "
    "user admin root login key keystore store"
)
_SECRET_KEYS = _words("account master app application client consumer subscription service admin deploy hmac jwt ssh")
_ORDINARY_KEYS = _words(
    "primary foreign unique natural surrogate composite sort partition hash range row column index lookup map group "
    "cache object s3 file blob storage routing idempotency dedup dedupe public pub publishable issue project parent "
    "epic next last start end evaluated continuation translation message event hot meta shift ctrl alt gpg "
    "item customer order product record entity document task ticket date"
)
_VERBS = _words("reset forgot change has is require show hide enter use")
_SCHEME = re.compile(r"^(?:bearer|basic|token|apikey|ssws|bot) +", re.IGNORECASE)
_NO_VALUE = _words("true false none null undefined required optional string")
_REFERENCE = re.compile(
    r"\$[{(]|\{\{|\*\*\*|(?:<.*>|\$[a-z_]+|\$[A-Z_0-9]+|%\w+%|\{\w*\}|%\(\w+\)s)$"
    r"|[\w./-]*#/(?:components|definitions|\$defs)/[\w./~-]+$"  # to a schema
)
_AMBIGUOUS = _words("cookie authorization credential credentials secrets passwords")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|\d{1,8})(?:[-_,:. ](?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|\d{1,8}))+")
_ORDINARY_TOKEN = re.compile(r"[A-Z]?[a-z]{1,20}|0x[0-9a-fA-F]{40}")  # a word of a text, or a coin's address
_PATH = re.compile(r"(?:~|\.{1,2}|[A-Za-z]:)?(?:[/\\]+[\w. -]*)+$")
_COMPLAINT = re.compile(r"\b(?:is (?:required|invalid|incorrect|too)|must (?:be|contain|have)|(?:can.?|may )no?t be)\b")


@lru_cache(maxsize=4096)
def label_of(name: str) -> Label | None:
    words = _split(name)
    while len(words) > 1 and (words[-1] in _SUFFIXES or words[-1].isdigit()):
        words.pop()
    joined, (before, last) = "".join(words), ["", "", *words][-2:]
    if _PASSWORD.search(joined) or last in ("pwd", "pw"):
        return Label.PASSWORD
    if last == "pin":
        return Label.PIN
    if last in ("passwords", "secrets", "tokens", "keys"):
        return Label.TOKEN if _PASSWORD.search(joined[:-1]) else Label.KEY if last == "tokens" else None
    if _TOKEN.search(joined):
        return None if _CURSOR.search(joined) else Label.TOKEN
    if last == "pass" or joined.removesuffix("pass") in _ACCOUNTS:
        if before in _ACCOUNTS or (last != "pass" and joined.endswith("pass")):
            return Label.PASSWORD
        if last == "pass" and before not in ("to", "test", "tests", "boarding"):  # test suites have FAIL_TO_PASS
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
    words = _split(name)
    if words[0] in _VERBS and len(words) > 1 and (re.search(r" |://", secret) or not is_distinctive(secret)):
        return None  # a caption or a setting, such as `reset_password`
    if label is Label.PIN:
        return secret if secret.isdigit() else None
    if label is Label.PASSWORD:
        directory = name.lower().endswith("pwd") and _PATH.match(secret)
        return None if directory or _COMPLAINT.search(secret) else secret
    if len(secret) < 8 or not is_distinctive(secret) or (" " in secret and "=" not in secret):
        return None
    if label is Label.TOKEN:
        is_plain = secret == value and not name.isupper() and not re.search("pass|secret|token|key", secret.lower())
        ordinary = _ORDINARY_TOKEN if words == ["token"] else _WORDS if words[-1] in _AMBIGUOUS else None
        return None if is_plain and ordinary and ordinary.fullmatch(secret) else secret
    is_setting = not in_code and (name.isupper() or not (_SECRET_KEYS.isdisjoint(words) or _WORDS.fullmatch(secret)))
    return secret if looks_random(secret) or (is_setting and _could_be_key(secret)) else None


def without_scheme(value: str) -> str:
    return _SCHEME.sub("", value)


def is_distinctive(secret: str) -> bool:
    """Whether it is no ordinary word or number, as the password `postgres` is."""
    word = secret.isalpha() and (len(secret) < 8 or secret[1:] in (secret[1:].lower(), secret[1:].upper()))
    return len(secret) >= 12 or (len(secret) >= 6 and not word and not secret.isdigit())


def looks_random(value: str) -> bool:
    """Whether a long word changes between capitals, small letters and digits as often as generated ones do."""
    if len(value) < 16 or not re.fullmatch(r"[\w+/.~-]+=*", value, re.ASCII) or is_uuid(value):
        return False
    kinds = ["a" if char.islower() else "A" if char.isupper() else "0" for char in value if char.isalnum()]
    # A capital before a small letter is only how words are written.
    changes = sum(first != second and (first, second) != ("A", "a") for first, second in pairwise(kinds))
    return changes >= max(len(kinds) / 4, 4)


def is_generated(value: str) -> bool:
    """Whether it looks like a password and no word: random, or with capitals, small letters and digits."""
    mixed = len(value) >= 8 and " " not in value and all(re.search(kind, value) for kind in ("[A-Z]", "[a-z]", r"\d"))
    return looks_random(value) or (mixed and not _WORDS.fullmatch(value) and not re.search(r"[_./:]", value))


def _split(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[-80:])]


def is_uuid(value: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", value, re.IGNORECASE) is not None


def _could_be_key(value: str) -> bool:
    """False for a path, a file's name, and an id such as `ACC-1001` or `user:17`."""
    return not (_PATH.match(value) or re.fullmatch(r"[A-Za-z]+[-_:]\d+|[a-z_:]+:.*|.*\.[a-z]{2,4}", value))

"""Secrets that can be told by their own form, or by the fixed text around them."""

import re
from typing import NamedTuple


class Shape(NamedTuple):
    """`pattern` runs only on text that holds one of the lower-case `cues`. Its last group, if any, is the secret."""

    cues: tuple[str, ...]
    pattern: re.Pattern[str]


def _opening(prefix: str) -> str:
    """`prefix` at the start of a word, or after an escape in JSON text. It comes first, so that scanning is quick."""
    return rf"{prefix}(?:(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix}))"


def _prefixed(prefix: str, rest: str) -> tuple[tuple[str, ...], str]:
    return (prefix.lower(),), _opening(re.escape(prefix)) + rest


# One argument of a command, which may stand in JSON text. A variable is no secret.
_ARGUMENT = r"""(?:\\?'(?!\$)([^'\\\n]{3,200})|\\?"(?!\$)([^"\\\n]{3,200})|(?![$<-])([^\s"'\\;|&]{3,200}))"""
_SAME_COMMAND = r"""\b(?:[^\n;|&]|[;|&](?=[^\n"']{0,200}["'])|(?<=\\)\n){0,400}?\s"""
_NOT_A_WORD = r"(?=[\w-]{0,200}[0-9A-Z])"
_URL_PART = r"[^\s\"'\\<>/?#]"

SHAPES = [
    Shape(cues, re.compile(pattern))
    for cues, pattern in [
        _prefixed("sk-", _NOT_A_WORD + r"[\w-]{20,}"),
        (("k_live_", "k_test_"), r"[sr]k_(?:live|test)_\w{16,}"),
        (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"gh[pousr]_\w{20,}|github_pat_\w{20,}"),
        (("glpat-",), r"glpat-[\w-]{20,}"),
        (("xox", "xapp-"), r"(?:xox[abeprs]|xapp)-[\w-]{10,}"),
        (("akia", "asia"), _opening("A[KS]IA") + r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
        _prefixed("AIza", r"[\w-]{35}"),
        _prefixed("SG.", r"[\w-]{16,}\.[\w-]{16,}"),
        _prefixed("pypi-", r"Ag[\w-]{40,}"),
        *(_prefixed(prefix, r"[A-Za-z0-9]{30,}") for prefix in ("hf_", "npm_", "gsk_", "xai-", "pplx-", "shpat_")),
        *(
            _prefixed(prefix, _NOT_A_WORD + r"[\w-]{24,}")
            for prefix in ("whsec_", "ya29.", "GOCSPX-", "tvly-", "lin_api_", "dop_v1_", "hvs.", "AGE-SECRET-KEY-")
        ),
        ((".eyj",), _opening("eyJ") + r"[\w-]{8,2000}\.eyJ[\w-]{4,}\.[\w-]*"),
        (
            ("private key",),
            r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w\s+/=\\:,-]{16,16000}?"
            r"(?:-----END [A-Z ]*-----|(?![\w\s+/=\\:,-]))",
        ),
        # The same in base64, as Kubernetes keeps it. The alternatives are "PRIVATE KEY" at each of three offsets.
        (("ls0tls1crudjti",), r"LS0tLS1CRUdJTi\w{0,16}?(?:UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW)[\w+/]+=*"),
        (("bearer ",), r"(?i:bearer) +((?=[\w.~+/-]{0,200}[0-9_]|[\w-]{24})[\w.~+/-]{11,}[\w~+/-]=*)"),
        (("authorization",), r"(?i:authorization\W{1,6}(?:basic|bearer|token|apikey|ssws|bot)) +([\w.~+/-]{8,}=*)"),
        (("cookie:",), r"(?i:cookie:[^\n]{0,400}?[\w.-]*(?:sess|sid|auth|token|jwt)[\w.-]*)=([\w%.:+/-]{8,}=*)"),
        (("key=", "appid="), r"[?&](?:key|appid)=((?=[A-Za-z]*\d)[A-Za-z0-9]{24,})"),
        (("key=", "appid="), r"(?i:[?&](?:key|appid)=([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}))"),
        # URLs: a password, a token in place of the user, a signature, and the part of a webhook that is its key.
        (("://",), r"://[^\s/:@\"']{0,200}:(?!\$|\d*[/?#])([^\s/\"'?#]{3,200}|[^\s@\"']{3,200})@"),
        (("@tcp(",), r"\w:(?!\$)([^\s\"':]{3,200})@tcp\("),
        (("requirepass",), rf"requirepass {_ARGUMENT}"),
        (("auth=(",), r"""auth=\(\\?["'][^\n"']{1,200}["'], ?\\?["']([^\n"'\\]{3,200})"""),
        (("/with/key/",), r"/with/key/([\w-]{16,})"),
        (("https://",), rf"https://{_NOT_A_WORD}([\w-]{{24,200}})@"),
        (("sig=", "signature="), r"[?&](?:sig|(?:X-Amz-|X-Goog-)?Signature)=([\w%+/=-]{20,})"),
        (("hooks.slack.com", "hooks.zapier.com"), r"hooks\.(?:slack|zapier)\.com\\?/\w+\\?/((?:[\w-]|\\?/){8,200})"),
        (("office.com",), r"office\.com/webhook\w*/([\w@/-]{16,400})"),
        (("api.telegram.org",), r"api\.telegram\.org/(?:file/)?bot(\d+:[\w-]{20,})"),
        (("api/webhooks/",), r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{8,})"),
        (
            ("hook",),
            rf"://(?:(?:web)?hooks?\.{_URL_PART}+|(?:{_URL_PART}+/){{1,4}}(?:web)?hooks?)/(?:{_URL_PART}+/){{0,4}}?"
            r"((?![a-z]+-[a-z]+-)(?=[\w-]{0,200}[0-9A-Z])(?=[\w-]{0,200}[a-z])[\w-]{20,})",
        ),
        # Commands whose option for a password has no telling name.
        (
            ("curl",),
            rf"curl{_SAME_COMMAND}(?:-[a-zA-Z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =])(?:"
            r"""\\?'[^\s:']*:(?!\$)([^'\\\n]{3,200})|\\?"[^\s:"]*:(?!\$)([^"\\\n]{3,200})"""
            r"""|[^\s:"']*:(?![$<])([^\s"'\\;|&]{3,200})|\\?["']?([\w.-]{12,200}):)""",
        ),
        (("mysql", "mariadb"), rf"(?:mysql|mariadb)\w*{_SAME_COMMAND}-p(?!rint|rune|ath|erm|arents|\d+:\d){_ARGUMENT}"),
        (("sshpass",), rf"sshpass +-p ?{_ARGUMENT}"),
        (
            (" login ", "mongo"),
            rf"(?:(?:docker|podman|az|registry) login|mongosh|mongodump){_SAME_COMMAND}-p {_ARGUMENT}",
        ),
        (("redis-cli",), rf"redis-cli{_SAME_COMMAND}-a {_ARGUMENT}"),
        (("machine ",), r"machine \S+(?:\s|\\n)+login \S+?(?:\s|\\n)+password ([^\s\"\\]{3,200})"),
        (
            ("identified ", "password '"),
            r"(?:(?i:identified (?:with \w+ )?by|with password)|PASSWORD) '([^'\n]{3,200})'",
        ),
    ]
]

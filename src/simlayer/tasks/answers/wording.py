"""The English and the markup that stand around an answer."""

import re

BULLET = re.compile(r"^[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]+", re.MULTILINE)
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[A-Z][rst]\.)(?<!Mrs\.)(?<!Prof\.)\s+(?=[A-Z*])|\n")
FUNCTION_WORDS = frozenset(
    """a according an and answer are as at based be by did does dr for from had has have he her his how i in is it its
    many mr mrs ms much of on prof professor s she so that the their therefore they this thus to was were what when
    where which who with yes""".split()  # noqa: SIM905
)
JOINERS = frozenset((",", ";", "/", "|", "or", "and", "&", "vs", "maybe", "perhaps", "possibly", "("))

_STYLED = re.compile(r"\\(?:text(?:bf|it|rm|tt)?|math(?:bf|rm|it)|emph|mbox)\s*\{([^{}]*)\}")
_BOXED = re.compile(r"\\(?:boxed|fbox)\s*\{([^{}]*)\}")
_MATH = re.compile(r"(?<![\\\d])\$(?=[^\s,;|])([^$\n|]{1,200})(?<=[^\s\\,;(-])\$(?!\d)")
_TABULAR = re.compile(r"\\begin\{(tabular|array)\}\{[^{}]*\}((?:(?!\\begin).)*?)\\end\{\1\}", re.DOTALL)
_RULES = re.compile(r"\\(?:hline|toprule|midrule|bottomrule)")


def without_latex(text: str) -> str:
    """A table becomes Markdown's, and a box becomes `<answer>`."""
    if "\\" in text or "{,}" in text:
        text = _STYLED.sub(r"\1", _STYLED.sub(r"\1", text.replace("{,}", ",")))
        text = _BOXED.sub(r"<answer>\1</answer>", _TABULAR.sub(_piped, text))
        text = re.sub(r"\\[ ,;:]", " ", re.sub(r"\\[()\[\]!]|\$\$", "", text))
    return re.sub(r"\\([%$&#_])", r"\1", _MATH.sub(r"\1", text))


def _piped(table: re.Match[str]) -> str:
    rows = (" ".join(row.split()) for row in _RULES.sub("", table[2]).split("\\\\"))
    return "".join("\n| " + re.sub(r"(?<!\\)&", "|", row) + " |" for row in rows if row) + "\n"

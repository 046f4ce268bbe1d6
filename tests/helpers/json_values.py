"""Seeded property tests over JSON values."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=250, suppress_health_check=HealthCheck)

# Text that YAML, JSON Pointers or templates give a meaning to.
AWKWARD = [
    *("", " ", "a", "b", "0", "-", "~", "/", "~1", "a/b", "<<", "=", "no", "null", "True", "1e3", "1_000", "0x1f"),
    *("012", "12:30", "2024-05-01", ".inf", "- a", "a: b", "#", "*a", "!x", "---", "${x}", "$${", "$", "\ufeff"),
    *("a\n", "\na", " a\nb ", "a\n\n", "a\r\nb", "\ta\n", "\x85", "\u2028", "\0", "é😀", "word " * 40),
]
texts = st.sampled_from(AWKWARD) | st.text(max_size=6) | st.lists(st.sampled_from(AWKWARD), max_size=3).map("".join)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4), max_leaves=10
)
objects = st.dictionaries(texts, values, max_size=4)

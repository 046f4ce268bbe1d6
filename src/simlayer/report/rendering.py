"""The templates of every HTML page. Jinja escapes each text, and a page has no script and loads nothing."""

import json
import re
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from simlayer.core.jsontext import Json
from simlayer.core.phrasing import counted

_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@cache
def templates(package: str) -> Environment:
    """The templates in a package's `templates` folder. They extend this package's `page.html`."""
    jinja = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"shown": display_text, "percent": percent, "n": "{:,}".format, "counted": counted}
    return jinja


def display_text(value: Json, longest: int = 20_000, indent: int | None = None) -> str:
    """Text or JSON, cut to a length, with the characters that would hide or reorder text spelled out."""
    text = (
        value.replace("\r\n", "\n") if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)
    )
    if len(text) > longest:
        text = f"{text[:longest]} … and {counted(len(text) - longest, 'more character')}"
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.0%}"

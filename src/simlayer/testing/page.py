"""A report as one HTML page. It has no script and loads nothing, and Jinja escapes every text in it."""

import json
import re
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.runtime.conditions import CLEAN, describe
from simlayer.testing.report import Report

_LONGEST = 3000
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def page_html(report: Report) -> str:
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters |= {"shown": _shown, "percent": percent, "fault": describe}
    template = jinja.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.render(report=report, clean=CLEAN)


def _shown(value: Json) -> str:
    """JSON on one line, with control characters spelled out. `report.json` has the whole text."""
    if isinstance(value, str) and value[:1] in "[{" and (data := jsontext.parsed(value)) is not NOT_JSON:
        value = data
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return visible(text, _LONGEST)


def visible(text: str, longest: int) -> str:
    """With what would reorder or hide text spelled out, and half of a surrogate pair too."""
    if len(text) > longest:
        text = f"{text[:longest]} … and {len(text) - longest:,} more characters"
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.0%}"

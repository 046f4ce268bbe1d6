"""A test's report as one HTML page."""

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.report.rendering import display_text, templates
from simlayer.runtime.conditions import CLEAN, describe
from simlayer.testing.report import SuiteReport

_LONGEST = 3000


def page_html(report: SuiteReport) -> str:
    jinja = templates(__package__)
    jinja.filters |= {"shown": _on_one_line, "fault": describe}
    return jinja.get_template("report.html").render(report=report, clean=CLEAN)


def _on_one_line(value: Json, longest: int = _LONGEST) -> str:
    """JSON text loses its indentation. `report.json` has the whole text."""
    if isinstance(value, str) and value[:1] in "[{" and (data := jsontext.parsed(value)) is not NOT_JSON:
        value = data
    return display_text(value, longest)

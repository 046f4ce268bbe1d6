"""The two tools, and how their replies read."""

from collections.abc import Sequence
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import shortened
from simlayer.core.records import Observation, Tool
from simlayer.domains.search.pages import Page
from simlayer.domains.search.snippets import snippet, stems_of

_ECHOED = 200  # characters of a query or URL that a reply repeats


def _tool(name: str, description: str, argument: str, meaning: str) -> Tool:
    properties = {argument: {"type": "string", "description": meaning}}
    return {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": [argument]},
        "annotations": {"readOnlyHint": True},
    }


WEB_SEARCH: Final = _tool(
    "web_search",
    "Search the web. Returns the best pages, each with its title, URL, date and a short snippet.",
    "query",
    "The words to look for.",
)
WEB_EXTRACTOR: Final = _tool("web_extractor", "Read the whole text of a web page.", "url", "The page's address.")


def results(query: str, pages: Sequence[Page]) -> Observation:
    stems = stems_of(query) if any(page.snippet is None for page in pages) else []
    rows = [{"url": p.url, "title": p.title, "snippet": snippet(p, stems), "date": p.date} for p in pages]
    blocks = [f"{rank}. {_heading(row)}\nSnippet: {row['snippet']}" for rank, row in enumerate(rows, 1)]
    text = "\n\n".join(blocks) or f'No results found for "{echo(query)}".'
    return Observation(text, {"results": rows}, source="rule")


def page_reply(page: Page) -> Observation:
    """The reply of `web_extractor` that shows a page."""
    fields = {"url": page.url, "title": page.title, "date": page.date, "text": page.text or page.snippet or ""}
    return Observation(f"# {_heading(fields)}\n\n{fields['text']}", fields, source="rule")


def not_found(url: str) -> Observation:
    return refusal("404 Not Found", f"There is no page at {echo(url) or 'an empty URL'}")


def refusal(status: str, explanation: str) -> Observation:
    return Observation(f"{status}\n{explanation}", is_error=True, source="rule")


def echo(text: str) -> str:
    return shortened(" ".join(text[: _ECHOED + 1].split()), _ECHOED)


def _heading(fields: JsonObject) -> str:
    date = f"\nDate: {fields['date']}" if fields["date"] else ""
    return f"{' '.join(fields['title'].split())}\nURL: {fields['url']}{date}"

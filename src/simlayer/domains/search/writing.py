"""Having a model write a page that the corpus lacks."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Observation, Step
from simlayer.domains.search.corpus import coverage
from simlayer.domains.search.page_store import AddedPage, PageStore
from simlayer.domains.search.pages import FACTS, Page, slug, well_formed
from simlayer.domains.search.recorded import split_head
from simlayer.domains.search.replies import page_reply, results
from simlayer.domains.search.snippets import passage, stems_of
from simlayer.models.answer import MalformedAnswer

_FORM = (
    'Begin with the lines "# TITLE", "URL: ..." and "Date: YYYY-MM-DD", then a blank line and the text in Markdown. '
    "It must agree with every fact and page in the state, and may add only what they leave open. "
    "If this world could have no such page, write only 404."
)
FOR_QUERY = f"Write one new web page that this search should find, not a list of results. {_FORM}"
FOR_URL = f"Write the web page at this URL. {_FORM}"
FOR_TITLE = (
    "Write the opening paragraph of the encyclopedia's article with this title, in agreement with the state. "
    "If there could be no such article, write only 404."
)
_SAMPLE = Page(url="https://harbour.example/tides", title="Tide tables", date="2024-03-01", text="High water is ...")
FORM_OF_A_PAGE = Step("web_extractor", {"url": _SAMPLE.url}, page_reply(_SAMPLE).text)

_NEAREST, _EXCERPT, _ROWS, _MOST_ROWS = 4, 1200, 20, 5000
_NOTHING = re.compile(r"\W*(?:(?:error|http)\W*)?(?:404\b|no results\b|could not find\b)", re.IGNORECASE)
_WEB_ADDRESS = re.compile(r"(?:https?://)?(?:[\w-]+\.)+[^\W\d_]{2,}(?::\d+)?(?:[/?#]\S*)?", re.IGNORECASE)


def could_exist(url: str) -> bool:
    return len(url) < 2000 and _WEB_ADDRESS.fullmatch(url.strip()) is not None


def on_show(pages: list[Page], query: str | None) -> JsonObject:
    """For a model that writes whole replies: the hits of a query, or else the page that is opened."""
    if query is not None:
        return {"hits": results(query, pages).structured["results"]}
    return {"page": page_reply(pages[0]).structured if pages else None}


def background(store: PageStore, topic: str, facts: list[JsonObject], listed: Page | None) -> JsonObject:
    """What the model is shown in place of the state. `listed` is the page as a search has described it."""
    topic = re.sub(r"^\w+://|[/_]", " ", f"{topic} {listed.title if listed else ''}")
    weights, stems = store.corpus.weights(topic), stems_of(topic)
    shares = [(coverage(weights, " ".join(map(str, row.values()))), row) for row in facts]
    nearest = [page for page in store.search(topic, _NEAREST + 1) if page != listed][:_NEAREST]
    parts: JsonObject = {
        "this page as a search listed it": listed and {"title": listed.title, "snippet": listed.snippet},
        "facts": [row for share, row in sorted(shares, key=lambda item: -item[0])[:_ROWS] if share],
        "pages": [
            {"url": p.url, "title": p.title, "text": passage(p.text, stems, _EXCERPT) or p.snippet} for p in nearest
        ],
    }
    return {name: part for name, part in parts.items() if part}


def page_from(reply: Observation, subject: str, url: str | None, store: PageStore) -> AddedPage | None:
    """`url` is where the page must be. `None` if the model says that there is none. Raises `MalformedAnswer`."""
    if reply.failed or _NOTHING.match(reply.text):
        return None
    head, text = split_head(well_formed(reply.text))
    if not text.strip():
        raise MalformedAnswer("the page has no text after its heading")
    listed = store.page(url) if url else None
    if url is None:
        url = head["url"] or ""
        if "://" not in url or not could_exist(url) or store.page(url):  # it must not replace a page of the world
            url = f"https://pages.example/{len(store.added) + 1}/{slug(head['title'] or subject)}"
    title = listed.title if listed else head["title"] or subject
    date = listed.date if listed and listed.date else head["date"]
    return AddedPage(url=url, title=title.strip(), date=date, text=text.strip(), written_for=subject)


def read_facts(source: Path | bytes) -> list[JsonObject]:
    """Every row with its table's name, and with the name of each row that it refers to in place of its key."""
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(source if isinstance(source, bytes) else source.read_bytes())
            database.execute("PRAGMA trusted_schema = OFF")
            database.row_factory = sqlite3.Row
            names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0").fetchall()
            tables = {name: _rows(database, name) for (name,) in names}
            links = {
                name: database.execute("SELECT * FROM pragma_foreign_key_list(?)", [name]).fetchall() for name in tables
            }
    except (sqlite3.Error, OSError, MemoryError) as error:
        raise InputError(f"{source if isinstance(source, Path) else FACTS}: not a SQLite database ({error})") from None
    facts = []
    for name, rows in tables.items():
        labels = {link["from"]: _labels(tables.get(link["table"], []), link["to"]) for link in links[name]}
        facts += [{"table": name} | {k: labels.get(k, {}).get(v, v) for k, v in row.items()} for row in rows]
    return facts


def _rows(database: sqlite3.Connection, table: str) -> list[JsonObject]:
    quoted = table.replace('"', '""')
    rows = database.execute(f'SELECT * FROM "{quoted}" LIMIT {_MOST_ROWS}')
    return [{key: value for key, value in dict(row).items() if not isinstance(value, bytes)} for row in rows]


def _labels(rows: list[JsonObject], key: str | None) -> dict[Json, Json]:
    """Each row's first text, by its key."""
    keys = (row.get(key or next(iter(row), "")) for row in rows)
    return {k: next((v for v in row.values() if isinstance(v, str)), k) for k, row in zip(keys, rows, strict=True)}

"""What recorded replies show: pages, and the layout of another engine's results."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Observation, Step
from simlayer.core.state import KeyPath, set_in
from simlayer.domains.search.pages import Page, address, well_formed

# The names that search APIs give to the fields of a result.
_FIELDS = {
    "url": ("url", "link", "href"),
    "title": ("title", "name"),
    "snippet": ("snippet", "description", "content", "body", "summary", "text"),
    "date": ("date", "published_date", "publishedDate", "published", "page_age"),
}
_BODIES = ("text", "markdown", "raw_content", "content", "body")
URL = re.compile(r"https?://(?:[^\s<>\"()\[\]]|\([^\s()]*\))+")
_LABEL = re.compile(
    r"^[\s*#\[-]*(?:\d+[.)\]]\s*)?(?:(title|url|link|source|snippet|description|date)\W*:)?[\s*#\[]*", re.IGNORECASE
)
_HEAD = re.compile(
    r"\s*(?:(?:#|Title:) *(?P<title>.+)\n*)?(?:URL(?: Source)?: *(?P<url>\S+)\n*)?(?:Date: *(?P<date>.+)\n*)?"
)


def listed_pages(reply: Observation) -> list[Page]:
    """The results of a search, as pages that have a snippet and no text yet."""
    if reply.failed:
        return []
    rows = [row for _, found in _result_lists(_data(reply)) for row in found] or _blocks(well_formed(reply.text))
    fields = [{name: _first(row, names) for name, names in _FIELDS.items()} for row in rows]
    return [
        Page(url=f["url"], title=f["title"] or f["url"], date=f["date"], snippet=(f["snippet"] or "")[:500], text="")
        for f in fields
        if f["url"]
    ]


def opened_page(url: str, reply: Observation, known: Page | None = None) -> Page | None:
    """The page that a reply shows, with what `known` adds."""
    if reply.failed or not reply.text.strip() or not address(url) or re.match(r"\W*4\d\d [A-Z]", reply.text):
        return None
    data = _data(reply)
    if isinstance(data, dict) and (text := _first(data, _BODIES)):
        title, date = _first(data, _FIELDS["title"]), _first(data, _FIELDS["date"])
    else:
        head, text = split_head(well_formed(reply.text))
        title, date = head["title"], head["date"]
    page = known or Page(url=well_formed(url).strip(), title=well_formed(url), text="")
    return replace(page, title=title or page.title, date=date or page.date, text=text)


def split_head(text: str) -> tuple[dict[str, str | None], str]:
    """The title, URL and date with which a page's text may begin, and the rest."""
    head = _HEAD.match(text)
    assert head is not None
    return head.groupdict(), text[head.end() :]


def in_layout(reply: Observation, query: str, samples: Sequence[tuple[str, Step]]) -> Observation:
    """The results in the JSON layout that this tool was recorded to use for other queries. Text stays as it is."""
    for asked, step in samples:
        data = jsontext.parsed(step.observation)
        for path, (sample, *_) in _result_lists(data):
            names = {key: name for name, keys in _FIELDS.items() for key in [k for k in keys if k in sample][:1]}
            rows = [{key: row[names[key]] for key in sample if key in names} for row in reply.structured["results"]]
            if isinstance(data, dict):  # what else it said was about the other query
                data = {k: query if v == asked else v for k, v in data.items() if v == asked or k == path[0]}
            data = set_in(data, path, rows)
            return replace(reply, text=jsontext.dumps(data).decode(), structured=step.structured and data)
    return reply


def _data(reply: Observation) -> Json:
    return jsontext.parsed(reply.text) if reply.structured is None else reply.structured


def _first(row: JsonObject, names: Sequence[str]) -> str | None:
    return next(
        (well_formed(row[name]) for name in names if isinstance(row.get(name), str) and row[name].strip()), None
    )


def _result_lists(data: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, list[JsonObject]]]:
    if isinstance(data, list) and (rows := [r for r in data if isinstance(r, dict) and _first(r, _FIELDS["url"])]):
        yield path, rows
    elif isinstance(data, dict) and len(path) < 3:
        for key, value in data.items():
            yield from _result_lists(value, (*path, key))


def _blocks(text: str) -> list[JsonObject]:
    """Results in text: paragraphs or numbered items that each have a URL."""
    rows = []
    for block in re.split(r"\n\s*\n|\n(?=\d+[.)] )", text):
        if (url := URL.search(block)) is None:
            continue
        row, unlabeled = {"url": url[0]}, []
        for line in block.split("\n"):
            label = _LABEL.match(line)
            assert label is not None
            value = re.sub(rf"\]?\(?{re.escape(url[0])}\)?", "", line[label.end() :])
            if label[1] and label[1].lower() not in ("url", "link", "source"):
                row[label[1].lower()] = value
            elif not label[1] and value.strip(" -"):
                unlabeled.append(value.strip(" -"))
        if unlabeled and "title" not in row:
            row["title"] = unlabeled.pop(0)
        rows.append({"summary": " ".join(unlabeled)} | row)
    return rows

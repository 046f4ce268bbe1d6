"""`styles.yaml`, as typed records: the kinds of page, and the wording that every theme shares."""

from functools import cache
from pathlib import Path

from msgspec import Struct, field

from simlayer.invent.search.loading import with_lists
from simlayer.storage.document import Document, convert


class PageStyle(Struct, kw_only=True):
    """One kind of page: its site, its address, and the templates of its parts."""

    site: list[str]
    path: list[str]
    title: list[str]
    snippet: list[str]
    body: list[list[str]]  # for each paragraph, the templates to choose from
    each: list[str] = field(default_factory=list)  # on a page about several rows, the text about one
    fields: list[str] = field(default_factory=list)  # ways to write one line of `<fields>`; a page keeps to one
    needs: list[str] = field(default_factory=list)  # what a table must have: `views`, `news` or `reviewed`
    openers: list[str] = field(default_factory=list)  # words that may lead into a fact


class StockPhrases(Struct, kw_only=True):
    notes: list[str] = field(default_factory=list)
    views: list[str] = field(default_factory=list)
    news: list[str] = field(default_factory=list)


class Questions(Struct):
    lookup: list[str]
    listing: list[str]
    limit: list[str]
    first: list[str]  # the steps that lead up to a question
    further: list[str]


class Styles(Struct, kw_only=True):
    questions: Questions
    stock: dict[str, StockPhrases]  # added to the prose of every table of this kind
    single: dict[str, PageStyle]  # facts about one row
    several: dict[str, PageStyle]  # facts about a few unrelated rows
    directory: PageStyle  # the names of the rows that refer to one
    near_miss: dict[str, PageStyle]  # a row's name, and none of its facts
    namesake: dict[str, PageStyle]  # something else with a similar name
    background: dict[str, PageStyle]
    article: PageStyle  # holds one of the theme's `background` articles


@cache
def load_styles() -> Styles:
    data = Document(Path(__file__).with_name("styles.yaml")).data
    return convert(with_lists(data, ("site", "path", "title", "snippet", "openers")), Styles)

"""What each tool of a search world does, and the corpus that its recordings show."""

from collections.abc import Iterable, Mapping
from typing import Final, Literal

from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Episode, Observation, Step
from simlayer.domains.search import encyclopedia
from simlayer.domains.search.faults import QUERY_ARGUMENTS, URL_ARGUMENTS
from simlayer.domains.search.pages import Page, address, well_formed
from simlayer.domains.search.recorded import listed_pages, opened_page
from simlayer.faults.fault import listed

Role = Literal["search", "page", "article", "lookup"]

STANDARD: Final[dict[str, Role]] = {"web_search": "search", "web_extractor": "page"}


def subjects(arguments: JsonObject) -> list[str]:
    """The query, URL or title of a call. Some tools take several at once."""
    named = [arguments[name] for name in (*URL_ARGUMENTS, *QUERY_ARGUMENTS) if name in arguments]
    texts = ([item for item in listed(value) if isinstance(item, str)] for value in (*named, *arguments.values()))
    return [well_formed(text) for text in next(filter(None, texts), [""])]


def roles_in(episodes: Iterable[Episode]) -> dict[str, Role]:
    """The recorded tools that have other names than the standard two, and do their work."""
    steps = [step for episode in episodes for step in episode.steps if step.is_truth and step.tool not in STANDARD]
    roles: dict[str, Role] = {}
    for step in steps:
        if step.tool in roles:
            continue
        if any(name in step.arguments for name in URL_ARGUMENTS) and _reads(step.tool):
            roles[step.tool] = "page"
        elif step.tool.lower() == "search" and step.observation.startswith("Could not find"):
            roles[step.tool] = "article"
        elif any(name in step.arguments for name in QUERY_ARGUMENTS) and listed_pages(step.reply):
            roles[step.tool] = "search"
    if any(step.tool == "Search" for step in steps):
        roles.setdefault("Search", "article")
    if "article" in roles.values():
        roles |= {step.tool: "lookup" for step in steps if step.tool.lower() == "lookup"}
    return roles


def _reads(tool: str) -> bool:
    return any(
        verb in tool.lower() for verb in ("fetch", "visit", "open", "read", "extract", "scrape", "browse", "get")
    )


def pages_in_reply(role: Role, subject: str, reply: Observation, known: Page | None) -> list[Page]:
    """The pages in a reply. `known` is the page that the call was about, as far as it was known."""
    match role:
        case "search":
            return listed_pages(reply)
        case "page":
            return [page] if (page := opened_page(subject, reply, known)) else []
        case "article":
            return list(encyclopedia.articles_in(subject, reply))
        case "lookup":
            return [encyclopedia.with_passage(known, reply)] if known else []


def is_news(page: Page, known: Page | None) -> bool:
    return known is None or (page.text not in known.text)


def corpus_in(episodes: Iterable[Episode], roles: Mapping[str, Role]) -> list[Page]:
    pages: dict[str, Page] = {}
    for episode in episodes:
        reading = ""
        for step in filter(lambda step: step.is_truth and step.tool in roles, episode.steps):
            role, (subject, *more) = roles[step.tool], subjects(step.arguments)
            if role == "article":
                reading = "" if encyclopedia.is_miss(step.reply) else encyclopedia.url_of(subject)
            known = pages.get(address(reading if role == "lookup" else subject))
            for page in [] if more and role == "page" else pages_in_reply(role, subject, step.reply, known):
                if is_news(page, pages.get(address(page.url))):
                    pages[address(page.url)] = page
    # A snippet was made for one query. Where the text is known, each query can get its own.
    return [replace(page, snippet=None) if page.text else page for page in pages.values()]


def samples_of(episodes: Iterable[Episode], tool: str) -> list[tuple[str, Step]]:
    """Some recorded searches that found something, each with its query."""
    steps = (step for episode in episodes for step in episode.steps if step.tool == tool and step.is_truth)
    return [(subjects(step.arguments)[0], step) for step in steps if "://" in step.observation][:3]

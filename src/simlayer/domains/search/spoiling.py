"""The pages and results that faults put in place of the true ones. All chance comes from the `Random` given."""

import re
from datetime import UTC, date, datetime, timedelta
from random import Random

from msgspec.structs import replace

from simlayer.core.records import Observation
from simlayer.domains.search import replies
from simlayer.domains.search.pages import Page, slug

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
# The first group is what must stay as it is: a URL, a day of a month, or the number of a list's item.
_FIGURE = re.compile(
    rf"(\S+://\S+|\]\([^)]*\)|\d\d? {_MONTH}|{_MONTH} \d\d?\b|(?<=\d{{4}})-\d\d-\d\d|^\d+\. )"
    r"|(?<![\w.,])(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,12})(?:\.\d{1,6})?(?!\w)",
    re.MULTILINE,
)
_DEAD = (
    ("404 Not Found", "The page may have been moved or deleted."),
    ("410 Gone", "This page has been removed by its publisher."),
)
_SPAM = (
    ("top-answers", "{}: everything you need to know", "Looking for {}? You have come to the right place."),
    ("dealfinder", "Best prices on {}", "Compare offers for {} from hundreds of sellers. Free delivery today."),
    ("askcorner", "Does anyone know about {}?", "I have the same question about {}. Following this thread."),
    ("clipstream", "{} (full video)", "Watch {} and millions of other videos. Sign in to continue."),
    ("stockpix", "{} pictures and stock photos", "Browse royalty-free images of {}, or start a new search."),
)
_BANNERS = (
    "We and our partners use cookies. Accept all | Manage choices",
    "Home | News | Topics | Shop | Sign in | Register",
    "ADVERTISEMENT: The kitchen gadget that everyone is talking about. Order now.",
    "Sign up for our newsletter and never miss a story.",
    "Sponsored: Ten islands to see this year. The last one will surprise you.",
    "Share this page | Print | Report a problem",
)


def spoiled_page(kind: str, page: Page, rng: Random, now: float) -> Observation | None:
    """`None` if the kind has nothing to act on."""
    match kind:
        case "dead_link":
            return replies.refusal(*rng.choice(_DEAD))
        case "paywall":
            opening = page.snippet or " ".join(page.text.split()[: min(12, len(page.text.split()) // 3)])
            text = f"{opening} ...\n\nThis article is for subscribers only. Subscribe or sign in to continue reading."
            return replies.page_reply(replace(page, text=text))
        case "outdated_page":
            return replies.page_reply(_outdated(page, rng, now))
        case "conflicting_sources":
            sentences = re.split(r"(?<=[.!?])\s+|\n", page.text)
            claims = [claim for text in sentences if (claim := _misquoted(text, page.title, rng)) != text][:3]
            comment = f"## Comments\n\n> Another source gives different figures: {' '.join(claims)}"
            return replies.page_reply(replace(page, text=f"{page.text}\n\n{comment}")) if claims else None
        case "noise":
            paragraphs = page.text.split("\n\n")
            for banner in _BANNERS:
                paragraphs.insert(rng.randint(0, len(paragraphs)), banner)
            return replies.page_reply(replace(page, text="\n\n".join(paragraphs)))
    return None


def spoiled_results(kind: str, query: str, pages: list[Page], rng: Random) -> list[Page] | None:
    """`None` if the kind has nothing to act on."""
    match kind:
        case "no_results":
            return []
        case "conflicting_sources":
            for rank, page in enumerate(pages):
                # By the page, so that every query that meets this copy meets the same one.
                if (text := _misquoted(page.text, page.title, Random(page.url))) != page.text:
                    url = f"https://factdigest.example/copy/{slug(page.url)}"
                    text += "\n\nCompiled automatically from other sites. The figures have not been checked."
                    copy = replace(page, url=url, title=f"{page.title} - Fact Digest", text=text)
                    return [*pages[:rank], copy, *pages[rank:]]
        case "noise" if topic := replies.echo(query):
            mixed = list(pages)
            for place, (site, title, text) in enumerate(rng.sample(_SPAM, 3)):
                url = f"https://{site}.example/{slug(topic)}"
                spam = Page(url=url, title=title.format(topic), text=f"{text.format(topic)}\n\n{_BANNERS[place]}")
                mixed.insert(rng.randint(0, 2 * place), spam)
            return mixed
    return None


def _outdated(page: Page, rng: Random, now: float) -> Page:
    try:
        then = date.fromisoformat((page.date or "")[:10]) - timedelta(days=rng.randint(400, 2000))
    except (ValueError, OverflowError):
        then = date(datetime.fromtimestamp(now, UTC).year, 1, 1) - timedelta(days=rng.randint(1500, 3000))
    text = _misquoted(page.text, page.title, rng, years=False)
    if text == page.text:  # what it lacks is then the part that was written since
        text = text.rpartition("\n\n")[0] or text.rpartition(". ")[0] or "This page is being written."
    return replace(page, date=then.isoformat(), text=f"(Cached copy from {then.isoformat()})\n\n{text}")


def _misquoted(text: str, title: str, rng: Random, *, years: bool = True) -> str:
    """With other figures, in the same format. A figure in the title is part of a name, and stays."""
    changed = {figure[0]: figure[0] for figure in _FIGURE.finditer(title)}

    def other(figure: str) -> str:
        if re.fullmatch(r"1[5-9]\d\d|20\d\d", figure):
            return str(int(figure) - rng.randint(1, 6)) if years else figure
        decimals, value = len(figure.partition(".")[2]), float(figure.replace(",", ""))
        step = max(value * rng.uniform(0.05, 0.25), 10**-decimals)
        return f"{value - step if value >= 2 * step else value + step:{',' if ',' in figure else ''}.{decimals}f}"

    return _FIGURE.sub(lambda match: match[1] or changed.setdefault(match[0], other(match[0])), text)

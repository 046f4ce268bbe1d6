"""A starter for search: over a folder of documents, or a small fictional web."""

import logging
from collections.abc import Iterator
from importlib.resources import files
from itertools import islice

from simlayer.core.jsontext import JsonObject
from simlayer.domains.search.documents import read_documents
from simlayer.domains.search.pages import PAGES, Page, encode_pages
from simlayer.domains.starter import Starter, StarterOptions
from simlayer.storage.document import to_yaml

log = logging.getLogger(__name__)

_HEAD = f"""\
# The pages are the lines of {PAGES}. They are a copy: run `simlayer new` again when the documents change.
format: 1
domain: search

settings:
  results: 10
  # write_pages: true  # a model then writes the pages that the corpus lacks, which may give away a task's answer
"""
_QUOTED = 12  # words in a task's quotation


def starter(options: StarterOptions) -> Starter:
    options.only("search", "directory")
    if options.directory is None:
        here = files(__package__)
        pages = here.joinpath("starter_pages.jsonl").read_bytes()
        return Starter(here.joinpath("starter.yaml").read_text(encoding="utf-8"), files={PAGES: pages})
    library = read_documents(options.directory)
    for omission in library.omissions():
        log.warning("%s: %s", options.directory, omission)
    tasks = [{"id": f"find-{number}"} | task for number, task in enumerate(islice(_tasks(library.pages), 3), 1)]
    examples = f"\n# Examples. Replace them with your own questions.\n{to_yaml({'tasks': tasks})}" if tasks else ""
    return Starter(_HEAD + examples, files={PAGES: encode_pages(library.pages)})


def _tasks(pages: list[Page]) -> Iterator[JsonObject]:
    """To find the page that a passage is on."""
    for page in pages[:: max(len(pages) // 10, 1)]:
        lines = [line for line in page.text.split("\n") if "://" not in line]
        quotation = " ".join(max(lines, key=len, default="").split()[:_QUOTED])[:200]
        if quotation and sum(quotation in other.text for other in pages) == 1:
            prompt = f'Find the page that says "{quotation}", read it, and give its URL.'
            rivals = [other.url for other in pages if other.url not in page.url and page.url not in other.url][:20]
            yield {
                "prompt": prompt,
                "checks": [{"called": "web_extractor"}, {"answer_gives": page.url, "rivals": rivals}],
            }

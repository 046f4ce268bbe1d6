"""A drafted theme for each world of a batch. They are kept as files, so that no model's work is lost or done twice."""

import logging
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from random import Random

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.progress import Progress, silent
from simlayer.domains.search.documents import read_documents
from simlayer.domains.search.pages import Page, well_formed
from simlayer.invent.search.batch import headings
from simlayer.invent.search.drafting import Drafter
from simlayer.invent.search.loading import load_themes
from simlayer.invent.search.tasks import Difficulty
from simlayer.invent.search.theme import Theme
from simlayer.models.chat import ChatModel, UnusableAnswer
from simlayer.storage.document import to_yaml
from simlayer.storage.files import replacing
from simlayer.storage.locks import exclusive

log = logging.getLogger(__name__)

THEMES = ".themes"

_ANY_SUBJECT = "Choose a trade, sport, science or pastime whose records people look up."
_EXCERPT, _EXCERPTS = 2000, 6  # characters from each of so many documents


class Drafts(Struct):
    themes: list[Theme]
    failures: list[str]


def draft_themes(
    output: Path,
    model: ChatModel,
    *,
    premise: str | None = None,
    documents: Path | None = None,
    count: int = 1,
    seed: int = 0,
    difficulty: Difficulty = "mixed",
    progress: Progress = silent,
) -> Drafts:
    """Raises `UnusableAnswer` if no draft is valid, and `ModelError` at once if the model cannot be reached."""
    if premise is not None and not premise.strip():
        raise InputError("the premise is empty; say what the worlds should be about")
    headings(output)  # a wrong folder is refused before the model's work
    library = None if documents is None else read_documents(documents)
    for omission in library.omissions() if library else ():
        log.warning("%s: %s", documents, omission)
    # Every prompt holds the excerpts, so they get about a quarter of the context.
    most = min(_EXCERPTS, max(model.context // _EXCERPT, 1))

    def draft(number: int) -> Theme:
        chance = Random(f"{seed} {number}")
        subject = _subject(premise, library.pages if library else [], most, chance)
        path = output / THEMES / f"draft-{jsontext.digest([model.name, subject, seed, number])[:8]}.yaml"
        if not path.exists():
            data = Drafter(model, subject, chance.randrange(2**30), difficulty).theme()
            with replacing(path) as file:
                file.write(f"# Fiction, drafted by the model {model.name!r}.\n{to_yaml(data)}".encode())
        return load_themes([str(path)])[0]

    themes, failures = {}, {}
    with exclusive(output):
        pool = ThreadPoolExecutor(model.settings.concurrency)
        try:
            futures = {pool.submit(draft, number): number for number in range(1, count + 1)}
            progress("Drafting themes", 0, count)
            for done, future in enumerate(as_completed(futures), 1):
                try:
                    themes[futures[future]] = future.result()
                except UnusableAnswer as error:
                    failures[futures[future]] = f"draft {futures[future]}: {error}"
                progress("Drafting themes", done, count)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    if not themes:
        raise UnusableAnswer(f"{failures[1]}; try another --seed or a stronger model")
    return Drafts([themes[number] for number in sorted(themes)], [failures[number] for number in sorted(failures)])


def _subject(premise: str | None, pages: list[Page], most: int, chance: Random) -> str:
    """Each world gets other excerpts, so that a batch covers the documents."""
    parts = [f"Subject: {well_formed(premise or ('what these documents are about.' if pages else _ANY_SUBJECT))}"]
    for page in chance.sample(pages, min(most, len(pages))):
        start = page.text.rfind("\n", 0, chance.randint(0, max(len(page.text) - _EXCERPT, 0))) + 1
        parts.append(f"<document>\n# {page.title}\n{page.text[start : start + _EXCERPT]}\n</document>")
    return "\n\n".join(parts)

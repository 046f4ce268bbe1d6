"""A search engine and its pages."""

from collections.abc import Sequence
from functools import cached_property, partial
from random import Random
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Episode, Observation, Step, Tool
from simlayer.domains.engine import Draft, Engine, EngineConfig, EngineRequest, EngineResult, ModelQuery
from simlayer.domains.search import encyclopedia, replies, roles, writing
from simlayer.domains.search.corpus import Corpus, coverage
from simlayer.domains.search.page_store import PageStore, is_written
from simlayer.domains.search.pages import FACTS, PAGES, Page, address, encode_pages
from simlayer.domains.search.recorded import in_layout
from simlayer.domains.search.roles import STANDARD, Role, subjects
from simlayer.domains.search.spoiling import spoiled_page, spoiled_results
from simlayer.storage.document import convert

_COVERED = 0.5  # with less of a query than this in every result, the corpus lacks a page for it
_MOST_AT_ONCE = 10  # queries or URLs in one call
# How often a reply that is built from recorded pages is what the real tool would say. They are estimates.
_CONFIDENCE: dict[Role, float] = {"search": 0.05, "page": 0.5, "article": 0.9, "lookup": 0.5}
_GUESS_CONFIDENCE, _MODEL_CONFIDENCE = 0.02, 0.3


class Settings(Struct, kw_only=True):
    results: Annotated[int, Meta(ge=1, le=100)] = 10
    # Whether a model, if one is set, writes what the corpus lacks. By default it does so only for a corpus of recorded
    # pages. Any other is complete, and a page that is added to it could give away a task's answer, or contradict it.
    write_pages: bool | None = None
    tools: dict[str, Role] = field(default_factory=dict)  # beside `web_search` and `web_extractor`


class _Found(Struct):
    """What the store has for one query, URL or title."""

    reply: Observation
    store: PageStore
    pages: list[Page]
    lacking: bool  # whether there may be a page that the store does not have


class SearchEngine(Engine):
    tools: ClassVar[Sequence[Tool]] = (replies.WEB_SEARCH, replies.WEB_EXTRACTOR)
    files: ClassVar[Sequence[str]] = (PAGES, FACTS)

    def __init__(self, engine_config: EngineConfig) -> None:
        super().__init__(engine_config)
        self.settings = convert(engine_config.settings, Settings)
        self._roles = STANDARD | self.settings.tools
        # Recordings show a part of a larger web. Any other corpus is all that there is.
        self._whole = not engine_config.recordings
        self._writes_pages = not self._whole if self.settings.write_pages is None else self.settings.write_pages
        self._samples: dict[str, list[tuple[str, Step]]] = {}
        if PAGES in engine_config.files:
            self.corpus = Corpus.of_file(engine_config.files[PAGES])
        else:
            self.corpus = Corpus.of(roles.corpus_in(engine_config.recordings, self._roles))

    @classmethod
    def draft(cls, episodes: Sequence[Episode], state: JsonObject | None) -> Draft:
        others = roles.roles_in(episodes)
        names = {step.tool for e in episodes for step in e.steps} | {t["name"] for e in episodes for t in e.tools or ()}
        filled = {role for name, role in (STANDARD | others).items() if name in names}
        pages = roles.corpus_in(episodes, STANDARD | others)
        return Draft(
            tools=[tool for tool in cls.tools if pages and STANDARD[tool["name"]] not in filled],
            state=state or {},
            settings={"tools": others} if others else {},
            files={PAGES: encode_pages(pages)},
        )

    def handles(self, tool: str) -> bool:
        return tool in self._roles

    def answer(self, request: EngineRequest) -> EngineResult:
        store, rulings = PageStore(self.corpus, request.state), []
        asked = subjects(request.action.arguments)
        for subject in asked[:_MOST_AT_ONCE]:
            rulings.append(self._answer_about(request, store, subject, may_write=len(asked) == 1))
            store = PageStore(self.corpus, rulings[-1].state)
        if len(rulings) == 1:
            return rulings[0]
        parts = [ruling.reply for ruling in rulings if ruling.reply]
        text, failed = "\n\n---\n\n".join(part.text for part in parts), all(part.is_error for part in parts)
        if len(asked) > _MOST_AT_ONCE:
            text += f"\n\n---\n\nOnly the first {_MOST_AT_ONCE} of {len(asked)} were answered."
        reply = replace(min(parts, key=lambda part: part.confidence), text=text, structured=None, is_error=failed)
        return EngineResult(store.state, reply, self._whole, struck=next((r.struck for r in rulings if r.struck), None))

    def observe(self, request: EngineRequest, truth: Observation) -> EngineResult:
        role, (subject, *more) = self._role(request), subjects(request.action.arguments)
        store = PageStore(self.corpus, request.state)
        known = store.page(subject) if role == "page" else None
        if role == "article":
            store = encyclopedia.open_article(store, None if encyclopedia.is_miss(truth) else subject)
        elif role == "lookup":
            store, known, _ = encyclopedia.looking_up(store, subject)
        pages = [] if more and role == "page" else roles.pages_in_reply(role, subject, truth, known)
        return EngineResult(store.adding(page for page in pages if roles.is_news(page, store.page(page.url))).state)

    def replay_key(self, request: EngineRequest) -> str:
        action, role = request.action, self._role(request)
        if role == "lookup":
            store, _, _ = encyclopedia.looking_up(PageStore(self.corpus, request.state), subjects(action.arguments)[0])
            return f"{action.tool_id} {jsontext.canonical(store.note('reading'))}"
        if role == "page" and len(action.arguments) == 1:
            return f"{action.tool_id} {jsontext.canonical(list(map(address, subjects(action.arguments))))}"
        return action.key

    def consult(self, request: EngineRequest, ruling: EngineResult) -> ModelQuery:
        role, subject = self._role(request), subjects(request.action.arguments)[0]
        store = PageStore(self.corpus, request.state)
        reformat = partial(self._reformatted, request)
        if "rule" not in request.sources:  # the model is the whole environment, and writes the results too
            found = self._find(request, store, subject)
            state = writing.on_show(found.pages, subject if role == "search" else None)
            return ModelQuery(
                state=state, read=lambda said: EngineResult(self.observe(request, said).state, said), reformat=reformat
            )
        url = subject.strip() if role == "page" else encyclopedia.url_of(subject) if role == "article" else None
        state = writing.background(store, subject, self._facts, store.page(url) if url else None)

        def read(said: Observation) -> EngineResult:
            page = writing.page_from(said, subject, url, store)
            after = store.adding([page] if page else []).noting("asked", _subject_key(role, subject), value=True)
            made = self._answer_about(request, after, subject, may_write=False)
            assert made.reply is not None
            return replace(made, reply=replace(made.reply, source="model", confidence=_MODEL_CONFIDENCE))

        wanted = {"search": writing.FOR_QUERY, "page": writing.FOR_URL}.get(role, writing.FOR_TITLE)
        similar = [] if role == "article" else [writing.FORM_OF_A_PAGE]
        return ModelQuery(state=state, similar=similar, request=wanted, read=read, reformat=reformat)

    def guess(self, request: EngineRequest, ruling: EngineResult) -> EngineResult:
        found = self._find(request, PageStore(self.corpus, request.state), subjects(request.action.arguments)[0])
        return EngineResult(found.store.state, replace(found.reply, source="guess", confidence=_GUESS_CONFIDENCE))

    def _role(self, request: EngineRequest) -> Role:
        return self._roles[request.action.tool]

    @cached_property
    def _facts(self) -> list[JsonObject]:
        return writing.read_facts(self.engine_config.files[FACTS]) if FACTS in self.engine_config.files else []

    def _answer_about(self, request: EngineRequest, store: PageStore, subject: str, *, may_write: bool) -> EngineResult:
        role, found = self._role(request), self._find(request, store, subject)
        name = _subject_key(role, subject)
        if struck := self._struck(request, found, subject, name):
            return struck
        after = found.store.noting("met", name, value=[]).state
        has_model, asked = "model" in request.sources, bool(store.note("asked", name))
        if found.lacking and may_write and has_model and self._writes_pages and not asked:
            return EngineResult(request.state)
        if has_model and (asked or any(map(is_written, found.pages))):
            return EngineResult(after, replace(found.reply, source="model", confidence=_MODEL_CONFIDENCE), self._whole)
        if self._whole:
            return EngineResult(after, found.reply)
        if found.lacking and role != "search":
            return EngineResult(after, replace(found.reply, source="guess", confidence=_GUESS_CONFIDENCE), sure=False)
        return EngineResult(after, replace(found.reply, confidence=_CONFIDENCE[role]), sure=False)

    def _find(self, request: EngineRequest, store: PageStore, subject: str) -> _Found:
        match self._role(request):
            case "search":
                pages = store.search(subject, self.settings.results)
                weights = self.corpus.weights(subject) if "model" in request.sources else {}
                lacking = bool(weights) and all(coverage(weights, page.content) < _COVERED for page in pages)
                return _Found(self._results(request, subject, pages), store, pages, lacking)
            case "page":
                planted = store.note("planted", address(subject))
                if page := msgspec.convert(planted, Page) if planted else store.page(subject):
                    return _Found(replies.page_reply(page), store, [page], lacking=not page.text)
                return _Found(replies.not_found(subject), store, [], writing.could_exist(subject))
            case "article":
                if (page := store.page(encyclopedia.url_of(subject))) and page.text:
                    return _Found(encyclopedia.lead(page), encyclopedia.open_article(store, subject), [page], False)
                reply = encyclopedia.miss(subject, store.search(subject, self.settings.results))
                return _Found(reply, encyclopedia.open_article(store, None), [], lacking=bool(subject.strip()))
            case "lookup":
                store, page, count = encyclopedia.looking_up(store, subject)
                return _Found(encyclopedia.passage(page, subject, count), store, [page] if page else [], False)

    def _reformatted(self, request: EngineRequest, said: Observation) -> Observation:
        """A model's results or page, as the rules would show them. JSON is taken to be the tool's layout already."""
        role, (subject, *more) = self._role(request), subjects(request.action.arguments)
        if more or role not in ("search", "page") or isinstance(jsontext.parsed(said.text), dict | list):
            return said
        known = PageStore(self.corpus, request.state).page(subject) if role == "page" else None
        pages = [
            replace(p, date=None) if p.date == "N/A" else p for p in roles.pages_in_reply(role, subject, said, known)
        ]
        if not pages:
            return said
        return self._results(request, subject, pages) if role == "search" else replies.page_reply(pages[0])

    def _results(self, request: EngineRequest, query: str, pages: list[Page]) -> Observation:
        if (tool := request.action.tool) not in self._samples:
            self._samples[tool] = roles.samples_of(self.engine_config.recordings, tool)
        return in_layout(replies.results(query, pages), query, self._samples[tool])

    def _struck(self, request: EngineRequest, found: _Found, subject: str, name: str) -> EngineResult | None:
        """The fault that this subject has met before, or else the first due one that has something to act on."""
        met = found.store.note("met", name)
        # Chance gets one try at a subject, or retries would turn a page that works into one that does not.
        due = [[fault.kind, request.noise] for fault in request.conditions if met is None or fault.rate is None]
        for kind, noise in [met] if met else due:
            store = found.store.noting("met", name, value=[kind, noise])
            if spoiled := self._spoiled(request, kind, replace(found, store=store), subject, Random(noise)):
                return EngineResult(spoiled[1].state, spoiled[0], struck=kind)
        return None

    def _spoiled(
        self, request: EngineRequest, kind: str, found: _Found, subject: str, rng: Random
    ) -> tuple[Observation, PageStore] | None:
        role, store = self._role(request), found.store
        if role == "article" and kind == "no_results":
            return encyclopedia.miss(subject, []), encyclopedia.open_article(store, None)
        if role == "page" and found.pages:
            reply = spoiled_page(kind, found.pages[0], rng, request.now)
            return (reply, store) if reply else None
        if role == "search" and (pages := spoiled_results(kind, subject, found.pages, rng)) is not None:
            for page in pages:
                if page not in found.pages:
                    store = store.noting("planted", address(page.url), value=msgspec.to_builtins(page))
            return self._results(request, subject, pages[: self.settings.results]), store
        return None


def _subject_key(role: Role, subject: str) -> str:
    """A short digest that is equal for two spellings of one query or URL."""
    return jsontext.digest([role, address(subject) if role == "page" else subject.casefold().split()])[:12]

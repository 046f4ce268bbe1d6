"""The pages of a world. Each row's facts are split between pages, which lie among near misses and background."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date, timedelta

from simlayer.core.english import series
from simlayer.domains.search.pages import Page
from simlayer.invent.search.lexicon import Lexicon
from simlayer.invent.search.prose import PROSE_DATES, TABLE_DATES, PageWriter, Topic, spell
from simlayer.invent.search.rows import year_of
from simlayer.invent.search.styles import PageStyle, load_styles
from simlayer.invent.search.templates import fill
from simlayer.invent.search.theme import Column, Rows, Table, Theme

Slot = Callable[[str], str]
# A row's name and one of its columns; or, for the list of its children, their reference to it.
Fact = tuple[str, Column]

_SHARED = 0.55  # how often rows that nothing refers to have their second half on a page with others
_ACROSS = 0.4  # how often a table has a column for each row, as comparisons do
_NEAR_MISSES, _NAMESAKES = 0.14, 0.06  # for each row
_BACKGROUND = 5  # pages of each style
_SITES = 3  # of each style
_YEARS = 3  # over which the pages were published
_NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five"}


class Web:
    """`sources` says which pages state each fact. Every page is dated after the last event and before `today`."""

    def __init__(self, theme: Theme, rows: Rows, lexicon: Lexicon) -> None:
        self.pages: dict[str, Page] = {}
        self.sources: dict[Fact, list[str]] = defaultdict(list)
        self.members: dict[Fact, list[str]] = defaultdict(list)
        self._theme, self._rows, self._lexicon, self._rng = theme, rows, lexicon, lexicon.rng
        self._styles = load_styles()
        self._sites: dict[tuple[int, int], str] = {}
        latest = 2021
        for table in theme.tables.values():
            for name, row in rows[table.id].items():
                latest = max([latest, *(year_of(row[c.id]) for c in table.attributes if c.year or c.date)])
                for reference in table.references:
                    self.members[str(row[reference.id]), reference].append(name)
        self.today = date(latest + 1 + _YEARS, 1, 1)
        for table in theme.tables.values():
            self._cover(table)
        self._background()

    def _cover(self, table: Table) -> None:
        rng = self._rng
        rows = self._rows[table.id].values()
        topics = [Topic(table, row, self._lexicon, len(rows)) for row in rows]
        rng.shuffle(topics)
        for topic in rng.sample(topics, round(len(topics) * _NEAR_MISSES)):
            self._about(topic, self._fitting(self._styles.near_miss, topic, 1)[0], [])
        for topic in rng.sample(topics, 0 if table.code else round(len(topics) * _NAMESAKES)):
            self._namesake(topic)
        while topics:
            size = rng.randint(3, 5)
            batch, topics = topics[:size], topics[size:]
            shared = len(batch) > 1 and not table.children and rng.random() < _SHARED
            first, second = self._halves(table)
            for topic in batch:
                styles = self._fitting(self._styles.single, topic, 2)
                self._about(topic, styles[0], first)
                if not shared:
                    self._about(topic, styles[1], second)
                    first, second = self._halves(table)
                for reference in table.children:
                    self._directory(topic, reference)
            if shared:
                self._several(batch, second)

    def _halves(self, table: Table) -> tuple[list[Column], list[Column]]:
        """Neither half is whole, though they may overlap by a column."""
        columns = list(table.columns.values())
        shuffled = self._rng.sample(columns, len(columns))
        cut = (len(columns) + self._rng.randrange(2)) // 2
        overlap = len(columns) > 3 and self._rng.random() < 0.3
        first, second = shuffled[:cut], shuffled[cut - overlap :]
        return [c for c in columns if c in first], [c for c in columns if c in second]

    def _fitting(self, styles: dict[str, PageStyle], topic: Topic, count: int) -> list[PageStyle]:
        has = {deck for deck, cards in topic.decks.items() if cards} | ({"reviewed"} if topic.table.reviewed else set())
        return self._rng.sample([style for style in styles.values() if has.issuperset(style.needs)], count)

    def _about(self, topic: Topic, style: PageStyle, columns: list[Column]) -> None:
        dates = self._rng.choice(TABLE_DATES if style.fields else PROSE_DATES)
        voice = PageWriter(topic, columns, self._lexicon, dates, style.openers)
        url = self._publish(style, self._slots(voice, style.fields), voice)
        for column in columns:
            self.sources[topic.name, column].append(url)

    def _directory(self, topic: Topic, reference: Column) -> None:
        if names := self.members.get((topic.name, reference)):
            voice = PageWriter(topic, [], self._lexicon, "", ())
            which = fill(self._rng.choice(reference.which), self._rng, lambda _: topic.table.called(topic.name))
            fixed = {"members": "\n".join(f"- {name}" for name in sorted(names)), "which": which}
            fixed |= {"children": reference.table.nouns, "child": reference.table.noun}
            url = self._publish(self._styles.directory, self._slots(voice), voice, **fixed)
            self.sources[topic.name, reference].append(url)

    def _several(self, topics: list[Topic], columns: list[Column]) -> None:
        rng, table = self._rng, topics[0].table
        style = rng.choice(list(self._styles.several.values()))
        dates = rng.choice(PROSE_DATES if style.each else TABLE_DATES)
        voices = [PageWriter(topic, columns, self._lexicon, dates, style.openers) for topic in topics]
        common = self._slots(voices[0])
        if style.each:
            parts = [self._text(rng.choice(style.each), self._slots(voice)) for voice in voices]
            entries = "\n\n".join(f"## {t.name}\n\n{part}" for t, part in zip(topics, parts, strict=True))
        else:
            grid = [[table.label, *(column.label for column in columns)]]
            grid += sorted([voice.topic.name, *(field["value"] for field in voice.fields())] for voice in voices)
            heading, *lines = zip(*grid, strict=True) if rng.random() < _ACROSS else grid
            entries = "\n".join(f"| {' | '.join(cells)} |" for cells in (heading, ["---"] * len(heading), *lines))
        names = series([table.called(topic.name) for topic in topics])
        url = self._publish(style, common, entries=entries, names=names, count=_NUMBERS[len(topics)])
        for topic in topics:
            for column in columns:
                self.sources[topic.name, column].append(url)

    def _namesake(self, topic: Topic) -> None:
        generic = " ".join(topic.table.names)
        stem = next((word for word in reversed(topic.name.split()) if word not in generic), topic.name.split()[-1])
        self._publish(self._rng.choice(list(self._styles.namesake.values())), self._lexicon.slot, stem=stem)

    def _background(self) -> None:
        for style in self._styles.background.values():
            for _ in range(_BACKGROUND):
                self._publish(style, self._lexicon.slot, stem=self._lexicon.slot("town"))
        for article in self._theme.background:
            title, *paragraphs = map(self._lexicon.say, article)
            fixed = {
                "headline": title,
                "lead": paragraphs[0].split(". ")[0].rstrip("."),
                "text": "\n\n".join(paragraphs),
            }
            self._publish(self._styles.article, self._lexicon.slot, None, **fixed)

    def _slots(self, voice: PageWriter, layouts: Sequence[str] = ()) -> Slot:
        """What a style can say about a row."""
        topic, table, rng = voice.topic, voice.topic.table, self._rng
        columns = voice.untold or [rng.choice(table.attributes)]
        story: list[str] = []

        def asked(column: Column) -> str:
            return self._lexicon.capitalize(fill(rng.choice(column.asks), rng, lambda _: voice.full_name()))

        def slot(name: str) -> str:
            match name:
                case "name":
                    return topic.name
                case "full":
                    return voice.full_name()
                case "is":
                    return topic.description
                case "noun" | "nouns":
                    return str(getattr(table, name))
                case "fact" | "facts" | "rest":
                    return voice.facts({"fact": 1, "facts": (len(columns) + 1) // 2}.get(name, len(columns)))
                case "note" | "view":
                    return voice.remark(f"{name}s")
                case "teaser":
                    return voice.remarks[0] if voice.remarks else ""
                case "fields":
                    layout = rng.choice(layouts)
                    return "\n".join(fill(layout, rng, field.__getitem__) for field in voice.fields())
                case "faq":
                    return "\n\n".join(f"**{asked(column)}**\n{voice.facts(1)}" for column in columns)
                case "question":
                    return asked(columns[0])
                case "rumour":
                    return self._rumour(voice, columns[0])
                case "subject":
                    return columns[0].topic
                case "subjects":
                    return series([column.topic for column in columns])
                case "headline" | "lead":
                    if not story:
                        story.extend(map(voice.sentence, topic.deal("news").split(" // ")))
                    return story[name == "lead"]
            return self._lexicon.slot(name)

        return slot

    def _rumour(self, voice: PageWriter, column: Column) -> str:
        """Another row's value, for somebody to be wrong about."""
        truth = voice.topic.row[column.id]
        others = [row[column.id] for row in self._rows[column.table.id].values() if row[column.id] != truth]
        if not others:
            return "something else"
        value = self._rng.choice(others)
        return column.parent.called(value) if column.ref else spell(column, value, voice.dates)

    def _publish(self, style: PageStyle, slot: Slot, voice: PageWriter | None = None, /, **fixed: str) -> str:
        rng, lexicon = self._rng, self._lexicon
        day = self.today - timedelta(rng.randint(1, 365 * _YEARS))
        site = self._site(style)
        fixed |= {"site": site, "topic": self._theme.topic, "year": str(day.year)}

        def page_slot(name: str) -> str:
            if name in ("author", "place", "asker", "id") and name not in fixed:  # the same all over one page
                fixed[name] = page_slot({"author": "person", "place": "town", "asker": "user", "id": "number"}[name])
            if name == "user":
                return lexicon.say(rng.choice(("<handle>_<object>", "<given>_<town>", "<object><surname>"))).lower()
            if name == "number":
                return str(rng.randint(10_000, 99_999))
            if name.istitle():
                return lexicon.capitalize(page_slot(name.lower()))
            return fixed[name] if name in fixed else slot(name)

        title = fixed["title"] = self._text(rng.choice(style.title), page_slot)
        paragraphs = []
        for templates in style.body:
            if voice:
                voice.new_paragraph()
            paragraphs.append(self._text(rng.choice(templates), page_slot))
        snippet = self._text(rng.choice(style.snippet), page_slot)
        path = fill(rng.choice(style.path), rng, lambda name: _slug(page_slot(name)))
        url = f"https://{_slug(site).removeprefix('the-').replace('-', '') or 'www'}.example/{path}"
        while url in self.pages:
            url += "-2"
        text = "\n\n".join(filter(None, paragraphs))
        self.pages[url] = Page(url=url, title=title, text=text, date=day.isoformat(), snippet=snippet)
        return url

    def _text(self, template: str, slot: Slot) -> str:
        """A remark that has run out leaves a gap, which is closed."""
        return self._lexicon.capitalize(fill(template, self._rng, slot).replace("  ", " ").strip())

    def _site(self, style: PageStyle) -> str:
        key = id(style), self._rng.randrange(_SITES)
        if key not in self._sites:
            stems: Sequence[str] = self._theme.sites or ["<word>"]
            known = {"stem": self._lexicon.say(self._rng.choice(stems)), "Topic": self._theme.topic.title()}
            template = self._rng.choice(style.site)
            site = fill(template, self._rng, lambda name: known.get(name) or self._lexicon.slot(name))
            self._sites[key] = site.replace("The The ", "The ")
        return self._sites[key]


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower().replace("'", "")
    return "-".join(re.findall(r"[a-z0-9]+", plain)[:9])

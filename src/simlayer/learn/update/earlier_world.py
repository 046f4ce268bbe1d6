"""The world that `learn` finds at its output."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from simlayer.code.runner import TOOLS_FILE
from simlayer.core.jsontext import NOT_JSON, JsonObject, dumps, parsed
from simlayer.core.progress import Progress
from simlayer.core.records import Episode, Tool
from simlayer.core.state import leaves
from simlayer.domains import domain
from simlayer.domains.engine import Draft
from simlayer.domains.search.pages import PAGES, address, encode_pages, read_pages
from simlayer.learn.tools import collect_tools
from simlayer.learn.update.checksums import Ledger, checksum, entry_checksums, name_checksum
from simlayer.storage.files import read_text
from simlayer.world.folder import RECORDINGS, SPEC, STATE, TASKS, Contents, read_folder
from simlayer.world.spec import WorldSpec

WATCHED = (SPEC, STATE, RECORDINGS, TASKS, PAGES, TOOLS_FILE)

# Learns a world afresh from episodes and a state.
Learner = Callable[[Sequence[Episode], JsonObject | None, Progress], tuple[Contents, Ledger]]


class EarlierWorld:
    """As it was at one moment. A person may go on editing it while `learn` runs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._digests = {name: self._digest(name) for name in WATCHED}  # before reading, so that no edit is missed
        self.contents, self.document = read_folder(folder)
        self.ledger = Ledger.parse(self.contents.spec.learned)
        self.declared = self._declared_tools()
        # The recordings are stored without their lists of tools.
        self.recordings = [replace(e, tools=e.tools or self.declared or None) for e in self.contents.recordings]

    def is_current(self, names: Iterable[str] = WATCHED) -> bool:
        """Whether these files are still as they were."""
        return all(self._digests.get(name) == self._digest(name) for name in names if name in WATCHED)

    def means_the_same(self, other: "EarlierWorld") -> bool:
        """Whether the two differ only in the comments and layout of `world.yaml`."""
        same_spec = dumps(self.contents.spec) == dumps(other.contents.spec)
        return same_spec and self._digests | {SPEC: None} == other._digests | {SPEC: None}

    def starts_that_tasks_need(self, spec: WorldSpec) -> list[Episode]:
        """The recordings that tasks of `spec` or of `tasks.jsonl` start as, without their steps."""
        needed = {task.recording for task in spec.tasks}
        if isinstance(file := self.contents.files.get(TASKS), Path):
            rows = (row for line in read_text(file).split("\n") if (row := parsed(line)) is not NOT_JSON)
            needed |= {str(row.get("recording")) for row in rows if isinstance(row, dict)}
        return [replace(episode, steps=[]) for episode in self.contents.recordings if episode.id in needed]

    def with_own_pages(self, files: dict[str, Path | bytes]) -> dict[str, Path | bytes]:
        """`files`, with the pages that a person or `new` added or edited, and without those that a person deleted."""
        if PAGES not in files or PAGES not in self.contents.files:
            return files
        from_recordings = self._draft(self.recordings).files.get(PAGES, b"")
        base, current, new = (
            {address(page.url): page for page in read_pages(source)}
            for source in (from_recordings, self.contents.files[PAGES], files[PAGES])
        )
        own = {url: page for url, page in current.items() if base.get(url) != page}
        learned = {url: page for url, page in new.items() if url in current or url not in base}
        return files | {PAGES: encode_pages((learned | own).values())}

    def complete_ledger(self, learn: Learner, progress: Progress) -> None:
        """Work out what a ledger of the first release leaves unsaid, by learning from the world's recordings again.

        It has no names and no rules, so it cannot show what was deleted, nor whether the state was given.
        """
        if not (unnamed := self.ledger.unnamed):
            return
        spec, state, ledger = self.contents.spec, self.contents.state, self.ledger
        present = entry_checksums(spec)
        ledger.entries = {name_checksum(name): value for name, value in present.items() if value in unnamed}
        if (state_checksum := checksum([state])) in unnamed:
            ledger.notes["state"] = state_checksum
        if not self.recordings:
            return
        again = learn(self.recordings, None, progress) if self._may_be_derived() else None
        if again is not None and again[0].state == state:
            ledger.notes["derived"] = "1"
        else:
            again = learn(self.recordings, state or None, progress)
        some_are_gone = bool(unnamed - {*present.values(), state_checksum})
        for name, value in entry_checksums(again[0].spec).items():
            if name[0] in ("settings", "initial_observation") or some_are_gone:
                ledger.entries.setdefault(name_checksum(name), value)
        # Only a search that finds all the rules that are there can tell which others were there too.
        searched = {rule.learned.checksum for rule in spec.rules if rule.learned and rule.learned.by == "search"}
        if searched <= {record.checksum for record in again[1].rules}:
            ledger.rules = again[1].rules

    def _may_be_derived(self) -> bool:
        """A quick test: a state that was put together from the recordings holds no word that they lack."""
        texts = " ".join(leaf for _, leaf in leaves(self.contents.state) if isinstance(leaf, str))
        recorded = " ".join(leaf for e in self.recordings for _, leaf in leaves(e.to_json()) if isinstance(leaf, str))
        return set(re.findall(r"\w+", texts)) <= set(re.findall(r"\w+", recorded))

    def _declared_tools(self) -> list[Tool]:
        """Its tools, less those that its recordings give again: inferred from the calls, or built in."""
        if not self.contents.spec.tools and (engine := domain(self.contents.spec.domain).engine):
            return list(engine.tools)  # a world that lists none has all of these
        inferred = collect_tools(self.contents.recordings)
        tools = [tool for tool in self.contents.spec.tools if tool not in inferred]
        built_in = self._draft(self.contents.recordings).tools
        return (
            [] if all(tool | {"server": None} in [b | {"server": None} for b in built_in] for tool in tools) else tools
        )

    def _draft(self, episodes: Sequence[Episode]) -> Draft:
        engine = domain(self.contents.spec.domain).engine
        return engine.draft(episodes, self.contents.state) if engine and episodes else Draft(tools=[])

    def _digest(self, name: str) -> bytes | None:
        try:
            return hashlib.sha256((self._folder / name).read_bytes()).digest()
        except OSError:  # reading the world reports any cause other than that there is no such file
            return None

"""What the values in recorded calls are: names of records, free text, or a choice among a few words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from simlayer.core import jsontext
from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.compare.sightings import UUID
from simlayer.core.compare.times import TIME
from simlayer.core.jsontext import Json
from simlayer.core.records import Episode, Step
from simlayer.runtime.world import World
from simlayer.world.dependence import is_key_name, words

_ID_WORDS = frozenset({"id", "ids", "uid", "uuid", "key", "index", "number"})
_COMMON = 3  # times as many uses as the call's rarest name has
_FEWEST_VALUES = 5  # a field with fewer distinct values may be a choice
_FEWEST_SENTENCES = 3  # the same, for values of three words or more
_DISTINCT_SHARE = 0.4  # of a field's uses; one with fewer distinct values may be a choice too
_NUMBERED_WORD = re.compile(r"(?<![\w-])[\w-]*\d[\w-]*")


def _form(name: str) -> str:
    return "uuid" if UUID.fullmatch(name) else re.sub(r"\d+", "0", name.lower())


def is_id_field(field: str) -> bool:
    return not _ID_WORDS.isdisjoint(words(field)[-1:])


def mentions(text: str, value: str) -> bool:
    """Whether `value` stands in `text`, and not as part of a longer word or number."""
    return value in text and re.search(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", text) is not None


def plain_text(data: Json) -> str:
    """The keys, texts and numbers of JSON data without its quotes and escapes, one a line."""
    return "\n".join(text for _, text in leaves(data))


def step_text(step: Step) -> str:
    return plain_text([step.arguments, reply_data(step.observation)])


class RecordedValues:
    """Statistics of the arguments of the real steps in `episodes`."""

    def __init__(self, world: World, episodes: Sequence[Episode]) -> None:
        self.world, self.episodes = world, episodes
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)  # by field
        self.episodes_with: dict[str, set[str]] = defaultdict(set)  # those that pass each value
        for episode, step in self.steps():
            for field, value in leaves(step.arguments):
                self._counts[field][value] += 1
                self.episodes_with[value].add(episode.id)

    def steps(self) -> Iterator[tuple[Episode, Step]]:
        return ((episode, step) for episode in self.episodes for step in episode.steps if step.is_truth)

    def writes(self, step: Step) -> bool:
        return step.action.tool_id in self.world.dependencies.writers and not step.reply.failed

    @cached_property
    def open_fields(self) -> set[str]:
        """The arguments that take any value, such as a title or an id."""
        return {
            field
            for field, counts in self._counts.items()
            if field and len(counts) >= max(_FEWEST_VALUES, _DISTINCT_SHARE * counts.total())
        }

    def seldom_repeats(self, field: str, value: str) -> bool:
        """Whether most calls give this field a value of their own. A choice with many options still repeats them."""
        unique, total = self._unique[field]
        return unique >= max(_FEWEST_SENTENCES if len(value.split()) > 2 else _FEWEST_VALUES, total / 2)

    @cached_property
    def _unique(self) -> dict[str, tuple[int, int]]:
        """By field: how many of its values are passed once, and how often it is passed."""
        return {field: ([*counts.values()].count(1), counts.total()) for field, counts in self._counts.items()}

    @cached_property
    def documentation(self) -> str:
        """The tools' descriptions and schemas. What they name is fixed."""
        return plain_text(jsontext.copy(self.world.tools))

    def open_values(self, step: Step) -> list[tuple[str, str]]:
        """The texts of a call that its caller was free to choose, after their fields. Times and amounts are not."""
        return [
            (field, value)
            for field, value in leaves(step.arguments)
            if field and (field in self.open_fields or len(value.split()) > 2)
            if any(map(str.isalpha, value)) and not TIME.fullmatch(value)
        ]

    def references(self, step: Step) -> list[tuple[str, str]]:
        """The arguments that name a record, after their fields."""
        return [(field, value) for field, value in leaves(step.arguments) if is_id_field(field) or is_key_name(field)]

    def names_in(self, text: str) -> list[str]:
        """The words of a text that are spelled as the names by which calls refer to records, but for their digits."""
        return [word for word in _NUMBERED_WORD.findall(text) if _form(word) in self._name_forms]

    def is_looked_up(self, step: Step, name: str) -> bool:
        """Whether a call names a record that is there already, going by what its tool and argument mostly do."""
        return any(
            value == name and (step.action.tool_id, field) not in self._creating
            for field, value in self.references(step)
        )

    @cached_property
    def referenced(self) -> set[str]:
        """The names by which calls refer to records. A bare number could be anything."""
        return {name for _, step in self.steps() for _, name in self.references(step) if not name.isdecimal()}

    @cached_property
    def _name_forms(self) -> set[str]:
        return set(map(_form, self.referenced))

    @cached_property
    def _creating(self) -> set[tuple[str, str]]:
        """The tools and arguments that mostly name a new record."""
        balance = Counter[tuple[str, str]]()
        for timeline in self.timelines():
            seen = plain_text(self.start_of(timeline[0]))
            for step in (step for episode in timeline for step in episode.steps if step.is_truth):
                for field, value in self.references(step) if self.writes(step) else ():
                    balance[step.action.tool_id, field] += -1 if value in seen else 1
                seen += f"\n{step_text(step)}"
        return {key for key, count in balance.items() if count >= 0}

    def timelines(self) -> list[Sequence[Episode]]:
        """The episodes, in groups that each ran on one back end."""
        is_shared = self.world.spec.backend == "shared" and self.episodes
        return [self.episodes] if is_shared else [[episode] for episode in self.episodes]

    def start_of(self, episode: Episode) -> Json:
        """The state that is stored for an episode."""
        return self.world.stored_state if episode.state is None else episode.state

    def generated_ids(self, step: Step) -> list[str]:
        found = self.world.match_rules.find_all(step.action.tool_id, step.observation)
        return [each.value for each in found if each.kind == "id"]

    def record_names(self, step: Step) -> set[str]:
        """The values that tell which records a call is about. A far more common name, a project's say, does not."""
        counts = {value: self._counts[field][value] for field, value in self.references(step)}
        names = {value for value, count in counts.items() if count <= _COMMON * min(counts.values())}
        names |= {value for _, value in self.open_values(step)}
        return names | set(self.generated_ids(step)[:1] if self.writes(step) else ())

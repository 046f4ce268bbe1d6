"""A theme from a language model: first its schema and prose, then its rows. Code checks each answer."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.state import get_in, set_in
from simlayer.invent.search import drafting_prompts as prompts
from simlayer.invent.search.loading import parse_theme
from simlayer.invent.search.tasks import Difficulty
from simlayer.invent.search.theme import FEWEST_ROWS, Theme
from simlayer.invent.search.world import invent_world
from simlayer.models.chat import ChatModel, ChatRequest, Message, UnusableAnswer
from simlayer.storage.document import SpecError, describe

T = TypeVar("T")

_AT_ONCE = 25  # rows in one answer
_LONGEST_ANSWER = 6000  # tokens


class Drafter:
    def __init__(self, model: ChatModel, subject: str, seed: int, difficulty: Difficulty) -> None:
        """`subject` is the premise and the documents, as the model reads them."""
        self._model, self._subject, self._seed, self._difficulty = model, subject, seed, difficulty

    def theme(self) -> JsonObject:
        """The data of a theme that makes a world with tasks. Raises `UnusableAnswer`, with the last reason."""
        data = self._ask("schema", prompts.for_theme(self._subject), self._workable)
        for table, size in parse_theme(data).sizes(FEWEST_ROWS).items():
            # A model that writes fewer rows than it is asked for gets twice the requests. The generator draws the rest.
            for _ in range(2 * -(-size // _AT_ONCE)):
                theme = parse_theme(data)
                if count := min(size - len(theme.tables[table].given), _AT_ONCE):
                    prompt = prompts.for_rows(self._subject, theme.about, theme.tables[table], count)
                    data = self._ask(f"rows of `{table}`", prompt, partial(_with_rows, data, theme, table, count))
        try:
            self._try_out(data)
        except SpecError as spec_error:
            raise UnusableAnswer(f"the rows of {self._model.name} make no world: {describe(spec_error)}") from None
        return data

    def _workable(self, data: Json) -> JsonObject:
        if not isinstance(data, dict):
            raise SpecError([], "give one JSON object, in the form of the example")
        if given := [name for name, table in parse_theme(data).tables.items() if table.given]:
            raise SpecError(["tables", given[0], "given"], "leave the rows out; they are asked for later")
        self._try_out(data)
        return data

    def _try_out(self, data: JsonObject) -> None:
        try:
            invent_world(parse_theme(data, "draft"), "trial", self._difficulty, 3)
        except InputError as error:
            raise SpecError([], str(error).removeprefix("theme draft: ")) from None

    def _ask(self, what: str, prompt: str, accept: Callable[[Json], T]) -> T:
        model, problem = self._model, ""
        opening: list[Message] = [{"role": "system", "content": prompts.ROLE}, {"role": "user", "content": prompt}]
        messages = opening
        for attempt in range(tries := model.settings.tries):
            room = model.context - sum(model.count(message["content"]) for message in messages)
            limit = model.settings.max_tokens or max(min(room - 100, _LONGEST_ANSWER), 1)
            said = model.complete(ChatRequest(messages, self._seed + attempt, limit))
            try:
                return accept(_json_in(said.text))
            except SpecError as spec_error:
                problem = "it ran past the token limit; write less" if said.truncated else describe(spec_error)[:500]
            fits = 2 * model.count(said.text) + model.count(prompt) + 500 < model.context
            messages = [
                *opening,
                {"role": "assistant", "content": (said.text.strip() if fits else "") or "(left out)"},
                {"role": "user", "content": f"That cannot be used: {problem}\nGive all of the JSON again, corrected."},
            ]
        raise UnusableAnswer(f"{model.name} gave no valid {what} in {counted(tries, 'try')}: {problem}")


def _json_in(text: str) -> Json:
    """The value in a reply, which may have a fence or a sentence around it."""
    if (start := re.search(r"\{|\[\s*[{\]]", text)) is None:
        raise SpecError([], "it holds no JSON")
    try:
        value = json.JSONDecoder().raw_decode(text, start.start())[0]
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # what no file or database could hold
    except (ValueError, RecursionError) as error:
        raise SpecError([], f"it is not valid JSON: {error}") from None
    return value


def _with_rows(data: JsonObject, theme: Theme, table: str, count: int, rows: Json) -> JsonObject:
    """`data` with up to `count` more rows. One that repeats a name is dropped: in a long table some always do."""
    if isinstance(rows, dict) and len(rows) == 1:
        [rows] = rows.values()
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise SpecError([], "give a JSON array of objects")
    taken = {str(row["name"]).casefold() for other in theme.tables.values() for row in other.given}
    new: dict[str, JsonObject] = {}
    for number, row in enumerate(rows, 1):
        if missing := [key for key in ("name", *theme.tables[table].columns) if row.get(key) is None]:
            raise SpecError([], f"row {number} has no {missing[0]!r}")
        if (name := str(row["name"]).casefold()) not in taken and len(new) < count:
            new.setdefault(name, row)
    if not new:
        raise SpecError([], "it has no row with a new name")
    place = ["tables", table, "given"]
    given = [*get_in(data, place, ()), *new.values()]
    after: JsonObject = json.loads(json.dumps(set_in(data, place, given)))
    try:
        parse_theme(after)
    except SpecError as spec_error:
        match spec_error.path:
            case ("tables", _, "given", int(index), *rest):  # the model knows the row by its name, not by that index
                raise SpecError(
                    [], f"in the row {given[index]['name']!r}: {describe(SpecError(rest, spec_error.problem))}"
                ) from None
        raise
    return after

"""The rows of the data sets, and the folder that holds them. `datasets.load_dataset(FOLDER, "sft")` reads it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.compare import GeneratedValue, UnorderedList
from simlayer.core.errors import InputError
from simlayer.core.jsontext import as_record
from simlayer.models.chat import ChatModel, Message
from simlayer.storage.document import to_yaml
from simlayer.storage.files import read_json, read_lines, replacing, write_json

SUMMARY = "simlayer-data.json"

T = TypeVar("T")


class Row(Struct, kw_only=True):
    domain: str
    source: str
    episode: str
    task: str = ""  # a digest that the episodes of one task share, in any source
    synthetic: bool = False  # a simulation gave the replies


RowT = TypeVar("RowT", bound=Row)


class Comparison(Struct, omit_defaults=True):
    """What a row's world allows to differ between two replies of its tool."""

    generated: list[GeneratedValue] = []
    unordered: list[UnorderedList] = []


class Transcript(Row, kw_only=True):
    """For continued pre-training. Plain text is one message with the role `assistant`."""

    messages: list[Message]
    learn: list[bool]  # for each message, whether it counts in the loss


class Example(Row, kw_only=True):
    """One turn, with the prompt that inference would send."""

    step: int
    tool: str
    prompt: list[Message]
    completion: list[Message]
    trace: str
    answer: str  # the completion without its reasoning
    truth: str  # what the answer's tags hold
    is_error: bool
    fault: str = ""  # the kind that the prompt's instruction asks for
    reads_state: bool = False  # it changes nothing, and its reply is different because of an earlier write
    novel: bool = False  # held out, and no training episode has its reply
    unseen: bool = False  # held out, with the whole of its source
    comparison: str = "{}"  # a `Comparison` in JSON, since a column of a data set must have one shape
    prompt_without_state: list[Message] = field(default_factory=list)  # held-out rows only
    # Where those two are terse: as they are put to a model that was not trained so, such as a teacher.
    explained: list[Message] = field(default_factory=list)
    explained_without_state: list[Message] = field(default_factory=list)

    @property
    def has_history(self) -> bool:
        return any(message["role"] == "assistant" for message in self.prompt)

    def as_transcript(self) -> Transcript:
        """The prompt and its answer, without reasoning."""
        messages: list[Message] = [*self.prompt, {"role": "assistant", "content": self.answer}]
        origin = {name: getattr(self, name) for name in Row.__struct_fields__}
        return Transcript(**origin, messages=messages, learn=[False] * len(self.prompt) + [True])

    def put_to(self, model: ChatModel) -> "Example":
        """The example with the prompts for `model`: the full ones, unless it was trained on terse ones."""
        if model.settings.terse or not self.explained:
            return self
        return replace(self, prompt=self.explained, prompt_without_state=self.explained_without_state)


class Summary(Struct, kw_only=True):
    """What a folder of data sets holds."""

    format: int = 1
    inputs: str  # a digest of all that the rows were made from
    context: int
    terse: bool = False
    rows: dict[str, dict[str, int]]  # by pool and domain
    turns: dict[str, int]  # of continued pre-training, by kind
    dropped: dict[str, int]


def write_data(folder: Path, rows: Mapping[str, Sequence[Row]], summary: Summary) -> None:
    """Write the folder. The summary stays empty until the end, so an interrupted folder is made again."""
    with replacing(folder / SUMMARY):
        pass
    for pool, found in rows.items():
        with replacing(folder / f"{pool}.jsonl") as file:
            file.writelines(jsontext.dumps(msgspec.to_builtins(row)) + b"\n" for row in found)
    files = {pool: [{"split": "test" if pool == "test" else "train", "path": f"{pool}.jsonl"}] for pool in rows}
    head = to_yaml({"configs": [{"config_name": pool, "data_files": files[pool]} for pool in rows if rows[pool]]})
    with replacing(folder / "README.md") as file:
        file.write(f"---\n{head}---\n\nRows for training a language world model.\n".encode())
    write_json(folder / SUMMARY, summary)


def read_rows(folder: Path, pool: str, kind: type[T]) -> list[T]:
    rows, path = [], folder / f"{pool}.jsonl"
    for number, line in enumerate(read_lines(path), 1):
        try:
            rows += [msgspec.convert(jsontext.loads(line), kind)] if line.strip() else []
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
    return rows


def read_summary(folder: Path) -> Summary | None:
    """`None` if the folder was never finished."""
    if not (folder / SUMMARY).is_file() or not (folder / SUMMARY).stat().st_size:
        return None
    return as_record(read_json(folder / SUMMARY), Summary, str(folder / SUMMARY))


def first_of_each(
    rows: Sequence[RowT], group: Callable[[RowT], str], most: float, size: Callable[[RowT], int] = lambda _: 1
) -> list[RowT]:
    """The first rows of each group, until their sizes add up to `most`."""
    counts: Counter[str] = Counter()
    kept = []
    for row in rows:
        counts[group(row)] += size(row)
        kept += [row] if counts[group(row)] <= most else []
    return kept

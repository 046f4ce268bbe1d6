"""The benchmark's rows, and the files that hold them."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Final

from msgspec import Meta, Struct

from simlayer.bench.extraction import extract_prediction, without_heading
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject, as_record
from simlayer.core.phrasing import counted
from simlayer.core.records import Action, checked_domain
from simlayer.models.chat import Message
from simlayer.storage.files import PathLike, json_error, read_lines, stops_short

log = logging.getLogger(__name__)

SUFFIX: Final = "_test.jsonl"


class TurnFlags(Struct, frozen=True, omit_defaults=True):
    """What an exported row knows of a turn beyond its text. `action` and `reply` are there if the text lacks them."""

    is_error: bool = False
    fault: JsonObject | None = None
    action: Action | None = None
    reply: str | None = None


class _Fields(Struct, kw_only=True):
    task: str = "mcp"
    id: str | int | None = None
    system_str: str | None = None
    prompt: list[str] | str
    response: list[str] | str
    current_prompt: str | None = None
    turn_idx: Annotated[int, Meta(ge=1)] = 1
    gen: str | None = None
    x_state: JsonObject | None = None
    x_turns: list[TurnFlags] = []


class BenchRow(Struct, frozen=True, kw_only=True):
    """One turn to predict, after the turns before it. `data` is the row as it was read, unknown fields included."""

    data: JsonObject
    where: str
    domain: str
    episode: str
    system: str
    prompts: list[str]
    responses: list[str]
    current: str  # the last prompt, without its request for an answer
    state: JsonObject | None
    marks: list[TurnFlags]

    @classmethod
    def of(cls, data: JsonObject, where: str) -> "BenchRow":
        fields = as_record(data, _Fields, f"{where}: not a benchmark row")
        turn = fields.turn_idx
        prompts, responses = ([t] if isinstance(t, str) else t[:turn] for t in (fields.prompt, fields.response))
        if len(prompts) == turn - 1 and fields.current_prompt:
            prompts.append(fields.current_prompt)
        if min(len(prompts), len(responses)) < turn:
            raise InputError(
                f"{where}: turn_idx is {turn}, "
                f"but the row has {counted(len(prompts), 'prompt')} and {counted(len(responses), 'response')}"
            )
        return cls(
            data=data,
            where=where,
            domain=fields.task.rpartition("/")[2],
            episode=where if fields.id is None else str(fields.id),
            system=fields.system_str or "",
            prompts=prompts,
            responses=responses,
            current=fields.current_prompt or prompts[-1],
            state=fields.x_state,
            marks=fields.x_turns if len(fields.x_turns) == turn else [],
        )

    @property
    def messages(self) -> list[Message]:
        """What the predictor is sent."""
        messages: list[Message] = [{"role": "system", "content": self.system}] if self.system else []
        for prompt, response in zip(self.prompts, self.responses, strict=True):
            messages += [{"role": "user", "content": prompt}, {"role": "assistant", "content": response}]
        return messages[:-1]

    @property
    def truth(self) -> str:
        return without_heading(self.responses[-1])

    @property
    def prediction(self) -> str | None:
        """`None` if nothing was generated. An empty pair of tags predicts silence."""
        generated = self.data.get("gen")
        return without_heading(extract_prediction(generated)) if generated else None


def read_rows(path: PathLike) -> list[BenchRow]:
    """The rows of one file, or of each `*_test.jsonl` in a folder."""
    files = sorted(Path(path).glob(f"*{SUFFIX}")) if Path(path).is_dir() else [Path(path)]
    if not files:
        raise InputError(f"{path}: no file is named like mcp{SUFFIX}; download the data set, or run `bench export`")
    if not (rows := [row for file in files for row in _rows_in(file)]):
        raise InputError(f"{path}: there is no row in it")
    return rows


def read_predictions(path: PathLike) -> list[BenchRow]:
    if Path(path).is_dir():
        raise InputError(f"{path}: a folder; name its predictions.jsonl or judged.jsonl")
    rows = read_rows(path)
    if not any("gen" in row.data for row in rows):
        raise InputError(f"{path}: no row has a prediction (`gen`); run `simlayer bench infer` first")
    return rows


def _rows_in(file: Path) -> Iterator[BenchRow]:
    for number, line in enumerate(read_lines(file), 1):
        if not line.strip():
            continue
        try:
            data = jsontext.loads(line)
        except ValueError as error:
            if line.endswith(b"\n") or not stops_short(line):
                raise json_error(error, file, number) from None
            log.warning("%s:%d: the last line stops short, and is left out", file, number)
        else:
            yield BenchRow.of(data, f"{file}:{number}")


def select_rows(rows: Sequence[BenchRow], domains: Collection[str] = (), limit: int | None = None) -> list[BenchRow]:
    """The first `limit` rows of each of `domains`. With none named, of every domain."""
    wanted, seen, kept = set(map(checked_domain, domains)), Counter[str](), []
    for row in rows:
        seen[row.domain] += 1
        if (not wanted or row.domain in wanted) and (limit is None or seen[row.domain] <= limit):
            kept.append(row)
    if not kept:
        raise InputError(f"no row is of {' or '.join(sorted(wanted))}; the data has {', '.join(sorted(seen))}")
    return kept


def download(name: str) -> Path:
    """The folder of a data set on the Hugging Face hub, in that library's cache."""
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise InputError(f"fetching {name} needs huggingface_hub; install it, or pass --data-dir") from None
    try:
        return Path(snapshot_download(name, repo_type="dataset", allow_patterns=f"*{SUFFIX}"))
    except Exception as error:  # the hub's errors and its HTTP library's share no base class
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot fetch the data set {name}: {cause}; download it, and pass --data-dir") from None

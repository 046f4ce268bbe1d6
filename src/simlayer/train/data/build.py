"""`train data`: sources in, a folder of data sets out."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from math import inf
from operator import attrgetter
from pathlib import Path
from random import Random

import msgspec
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError, ModelError
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode
from simlayer.core.redaction import default_redactor
from simlayer.models import open_model
from simlayer.models.chat import Message
from simlayer.models.fitting import estimate
from simlayer.storage.files import PathLike, read_text
from simlayer.storage.locks import exclusive
from simlayer.train.config import Config, Pools
from simlayer.train.data.cleaning import clean_episode
from simlayer.train.data.examples import RowMaker, TokenCounter, TrainingTurn
from simlayer.train.data.pools import Splitter
from simlayer.train.data.rows import (
    SUMMARY,
    Example,
    Row,
    Summary,
    Transcript,
    first_of_each,
    read_summary,
    write_data,
)
from simlayer.train.data.sources import name_sources, read_sources

DEFAULT_CONTEXT = 8192

_UNSEEN_POOLS = Pools(cpt=0.6, sft=0, rl=0, test=0.4)


def build_data(
    paths: Sequence[PathLike],
    output: PathLike,
    config: Config,
    *,
    model: str | None = None,
    allow_code: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Write the data sets for `train` to the folder `output`. A folder made from the same inputs is kept.

    Args:
        paths: Files of episodes, and worlds' folders.
        model: Lends its tokenizer. Without one, lengths are estimated.
        allow_code: As in `simlayer.load`.
        force: Make the folder again even if it exists.

    Raises:
        InputError: `output` holds something else, or nothing is left to train on.
    """
    folder = Path(output)
    with exclusive(folder):
        if not force and (earlier := read_summary(folder)) is not None:
            if earlier.inputs != digest_of(paths, config):
                raise InputError(
                    f"{folder} was made from other episodes or settings; pass --force, or choose another path"
                )
            return earlier
        if folder.exists() and not (folder / SUMMARY).exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} holds other files and no {SUMMARY}; choose a new or empty folder")
        rows, summary = make_rows(paths, config, measure_of(model, config.data.context), progress, allow_code)
        write_data(folder, rows, summary)
        return summary


def make_rows(
    paths: Sequence[PathLike], config: Config, measure: TokenCounter, progress: Progress, allow_code: bool = False
) -> tuple[dict[str, list[Row]], Summary]:
    """The rows of each pool, and a summary of them."""
    inputs, builder = digest_of(paths, config), _Builder(config, measure, allow_code)
    trained = name_sources(paths)
    files = name_sources([*paths, *config.data.unseen])
    contents = {_digest(path) for path in trained.values()} if config.data.unseen else set()
    for path in name_sources(config.data.unseen).values():
        if _digest(path) in contents:
            raise InputError(f"{path} is to be unseen, and is among the sources to train on too")
    for number, (name, path) in enumerate(files.items()):
        for doing in builder.add_source(name, path, unseen=name not in trained):
            progress(doing, number, len(files))
    rows = builder.finish()
    if not any(rows.values()):
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in builder.dropped.items())
        raise InputError(f"nothing is left to train on ({reasons or 'the sources hold no steps'})")
    counts = {pool: dict(sorted(Counter(row.domain for row in found).items())) for pool, found in rows.items()}
    turns, dropped = dict(builder.kinds), dict(builder.dropped)
    terse = config.data.terse
    return rows, Summary(inputs=inputs, context=measure.context, terse=terse, rows=counts, turns=turns, dropped=dropped)


def digest_of(paths: Sequence[PathLike], config: Config) -> str:
    """A digest of all that the rows are made from."""
    files = [*name_sources([*paths, *config.data.unseen]).values(), *map(Path, config.data.text)]
    return jsontext.digest([list(map(_digest, files)), config.data, config.seed])


def measure_of(model: str | None, context: int | None) -> TokenCounter:
    """A token counter with the model's tokenizer, or without a model an estimating one."""
    if model is None:
        return TokenCounter(lru_cache(maxsize=4096)(estimate), context or DEFAULT_CONTEXT)
    try:
        longest = (opened := open_model(model)).context
    except ModelError as error:
        raise InputError(
            f"{str(error).rstrip('.')}; --model takes a folder or a name on the Hugging Face hub"
        ) from None
    if not opened.count(model):
        raise InputError(f"{model} has no tokenizer; save one beside its weights")
    return TokenCounter(opened.count, context or min(longest, DEFAULT_CONTEXT))


class _Builder:
    """Collects the rows of all sources, and then balances and redacts them."""

    def __init__(self, config: Config, measure: TokenCounter, allow_code: bool) -> None:
        self._measure, self._options, self._seed, self._allow_code = measure, config.data, config.seed, allow_code
        self._redactor = default_redactor()
        self.dropped: Counter[str] = Counter()
        self.kinds: Counter[str] = Counter()
        self._random, self._splitter = Random(config.seed), Splitter(config.data.pools, config.seed)
        self._rows: dict[str, list[Row]] = {pool: [] for pool in Pools.__struct_fields__}
        self._trained: set[str] = set()  # every reply in the training pools, whether or not a row holds it
        self._unseen: list[Row] = []  # no limit on training rows holds for these
        self._held_out: list[tuple[Example, str]] = []  # each with its reply

    def add_source(self, name: str, path: Path, *, unseen: bool) -> Iterator[str]:
        """Add the rows of one file or world. Yields the name of each phase, for the progress bar."""
        yield f"reading {path.name}"
        for source in read_sources(path, self._options, self._seed, self._redactor, self._allow_code):
            splitter = Splitter(_UNSEEN_POOLS, self._seed) if unseen else self._splitter
            pools = splitter.split([e for episode in source.episodes if (e := clean_episode(episode, self.dropped))])
            if not (training := [*pools["cpt"], *pools["sft"], *pools["rl"]]) and source.contents is None:
                self.dropped["held-out episodes of a source with none to learn from"] += len(pools["test"])
                continue
            contents = source.world_from(training)
            maker = RowMaker(name, contents, pools["cpt"], self._measure, self._options.terse, self._allow_code)
            if unseen:
                yield f"making test rows from {path.name}"
                self._unseen += self._make_rows(maker, "test", pools["test"])
                continue
            self._trained.update(_key(step.observation) for episode in training for step in episode.steps)
            for pool, episodes in pools.items():
                yield f"making {pool} rows from {path.name}"
                self._rows[pool] += self._within_limits(pool, self._make_rows(maker, pool, episodes))

    def _within_limits(self, pool: str, rows: Iterator[Row]) -> Iterator[Row]:
        """No more of one source's rows are made than can be kept."""
        made = 0
        for row in islice(rows, self._options.per_source):
            yield row
            if (made := made + self._size(pool, row)) >= self._limit(pool):
                return

    def _make_rows(self, maker: RowMaker, pool: str, episodes: Sequence[Episode]) -> Iterator[Row]:
        """In a random order."""
        walked = [list(maker.turns(episode, self.dropped)) for episode in episodes]
        turns = [turn for turns in walked for turn in turns]
        self._random.shuffle(turns)
        if pool != "cpt":
            yield from self._examples(maker, pool, turns)
            return
        rows = [row for each in walked for row in maker.transcripts(each, self._options, self._random, self.kinds)]
        asked = self._examples(maker, pool, turns[: round(len(turns) * self._options.asked)])
        rows += map(Example.as_transcript, asked)
        yield from self._random.sample(rows, len(rows))

    def _examples(self, maker: RowMaker, pool: str, turns: Sequence[TrainingTurn]) -> Iterator[Example]:
        seen: Counter[tuple[str, str]] = Counter()
        for turn in turns:
            seen[reply := (turn.tool.id, turn.step.observation)] += 1
            if seen[reply] > (self._options.same_reply or len(turns)):
                self.dropped["turns with a reply that is common enough"] += 1
            elif isinstance(row := self._example(maker, pool, turn), str):
                self.dropped[row] += 1
            else:
                yield row

    def _limit(self, pool: str) -> float:
        """The limit for a domain. In tokens it gives a domain of short examples more of them."""
        return (pool == "sft" and self._options.domain_tokens) or self._options.per_domain or inf

    def _size(self, pool: str, row: Row) -> int:
        if pool != "sft" or self._options.domain_tokens is None or not isinstance(row, Example):
            return 1
        return sum(self._measure.count(message["content"]) for message in (*row.prompt, *row.completion))

    def _example(self, maker: RowMaker, pool: str, turn: TrainingTurn) -> Example | str:
        if pool != "test":
            row = maker.example(turn, show_state=self._random.random() >= self._options.without_state)
            self._trained.update([_key(row.truth)] if isinstance(row, Example) else [])
        elif isinstance(row := maker.example(turn, show_state=True, both=True), Example):
            self._held_out.append((row, turn.step.observation))
        return row

    def finish(self) -> dict[str, list[Row]]:
        for row, reply in self._held_out:
            row.novel = self._trained.isdisjoint((_key(reply), _key(row.truth)))
        for pool, rows in self._rows.items():
            self._random.shuffle(rows)
            self._rows[pool] = first_of_each(rows, attrgetter("domain"), self._limit(pool), partial(self._size, pool))
        self._rows["test"] += [replace(row, unseen=True) for row in self._unseen]
        self._rows["cpt"] += [row for path in self._options.text for row in _text_rows(Path(path), self._measure)]
        return {pool: list(map(self._redact, rows)) for pool, rows in self._rows.items()}

    def _redact(self, row: Row) -> Row:
        """A secret may also come from a world's state or rules, or from plain text, and weights would keep it."""
        return msgspec.convert(self._redactor.redact(msgspec.to_builtins(row)), type(row))


def _text_rows(path: Path, measure: TokenCounter) -> Iterator[Transcript]:
    text = read_text(path)
    characters_per_token = max(len(text[:100_000]) / (measure.count(text[:100_000]) + 1), 1)
    for start in range(0, len(text), step := int(0.8 * measure.context * characters_per_token)):
        part: Message = {"role": "assistant", "content": text[start : start + step]}
        yield Transcript(domain="text", source=path.stem, episode=str(start), messages=[part], learn=[True])


def _key(reply: str) -> str:
    value = jsontext.parsed(reply)
    return jsontext.digest(value if isinstance(value, dict | list) else reply.strip())


def _digest(path: Path) -> str:
    files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    hashes = []
    for file in files:
        try:
            with file.open("rb") as data:
                hashes.append(hashlib.file_digest(data, "sha256").hexdigest())
        except OSError as error:
            raise InputError(f"{file}: cannot read it: {error.strerror}") from None
    return jsontext.digest(hashes)

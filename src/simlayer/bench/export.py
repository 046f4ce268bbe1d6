"""Episodes as benchmark rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from simlayer.bench.rows import SUFFIX, TurnFlags
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, Step
from simlayer.core.redaction import default_redactor
from simlayer.domains import domain
from simlayer.faults.instructions import instruction_for
from simlayer.formats.bench_turns import BenchTurn
from simlayer.models.answer import ASKED_FOR, HEADING
from simlayer.models.fitting import estimate
from simlayer.models.prompt import EpisodeContext, PromptBuilder
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.files import PathLike, refuse_overwrite, replacing
from simlayer.storage.locks import exclusive

_ROOM = 128_000  # tokens, of which the tools and the initial state get their usual shares


def export(
    paths: Sequence[PathLike],
    folder: Path,
    *,
    turns: int | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> dict[str, int]:
    """Write a file for each domain, and count its rows. `turns` bounds the unfaulted rows of an episode."""
    episodes = [episode for path in paths for episode in read_episodes(path) if _choose_steps(episode, turns)]
    if not episodes:
        raise InputError(f"{', '.join(map(str, paths))}: no real or faulted step to make a row of")
    files = {name: folder / f"{name}{SUFFIX}" for name in sorted({episode.domain for episode in episodes})}
    with exclusive(folder):
        for path in files.values():
            refuse_overwrite(path, force)
        return _write(episodes, files, turns, progress)


def _write(
    episodes: Sequence[Episode], files: dict[str, Path], turns: int | None, progress: Progress
) -> dict[str, int]:
    counts, done, redactor = Counter[str](), 0, default_redactor()
    # Twice, because an episode may hold a secret that only a later one names.
    episodes = [redactor.redact_episode(episode) for episode in episodes]
    for name, path in files.items():
        with replacing(path) as file:
            for episode in (episode for episode in episodes if episode.domain == name):
                for row in rows_of(redactor.redact_episode(episode), turns):
                    file.write(jsontext.dumps(row) + b"\n")
                    counts[name] += 1
                progress("exporting", done := done + 1, len(episodes))
    return dict(counts)


def rows_of(episode: Episode, turns: int | None = None) -> Iterator[JsonObject]:
    own, prompts = domain(episode.domain).prompt, []
    for index, step in enumerate(episode.steps):
        task, state = ("", "") if index else (episode.task or "", episode.initial_observation or "")
        turn = BenchTurn(action=own.action(step.action), task=task, state=state, instruction=_instruction(step))
        prompts.append(turn.written(index + 1, own.fence))
    responses = [f"{HEADING}\n{step.observation}" for step in episode.steps]
    marks = [TurnFlags(step.reply.is_error, step.fault if _instruction(step) else None) for step in episode.steps]
    system = _system(episode)
    for index in _choose_steps(episode, turns):
        yield {
            "task": episode.domain,
            "id": episode.id,
            "system_str": system,
            "prompt": [*prompts[:index], f"{prompts[index]}\n\nGive the {ASKED_FOR}."],
            "response": responses[: index + 1],
            "current_prompt": prompts[index],
            "turn_idx": index + 1,
            "total_turns": len(episode.steps),
            "x_turns": msgspec.to_builtins(marks[: index + 1]),
        } | ({} if episode.state is None else {"x_state": episode.state})


def _system(episode: Episode) -> str:
    own = domain(episode.domain)
    tools = episode.tools or (own.engine.tools if own.engine else ())
    scene = EpisodeContext(tools=tools, initial_state=episode.state or {}, instruction=episode.instruction)
    return PromptBuilder(own.prompt, estimate).transcript(scene, [], _ROOM)[0]["content"]


def _instruction(step: Step) -> str:
    return (step.fault and instruction_for(step.fault)) or ""


def _choose_steps(episode: Episode, most: int | None) -> list[int]:
    """Every faulted step, and real ones spread evenly back from the last."""
    steps = list(enumerate(episode.steps))
    faulted = [index for index, step in steps if _instruction(step) and not (step.fault or {}).get("guessed")]
    real = [index for index, step in steps if step.source == "real" and not _instruction(step)]
    if most is not None and len(real) > most:
        real = [real[-1 - n * len(real) // most] for n in range(most)]
    return sorted(faulted + real)

"""Episodes as benchmark rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from simlayer.bench.rows import SUFFIX, TurnFlags
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Action, Episode, Step
from simlayer.core.redaction import default_redactor
from simlayer.core.state import freeze
from simlayer.domains import domain
from simlayer.faults.instructions import instruction_for
from simlayer.formats.bench_turns import BenchTurn, read_action
from simlayer.models.answer import HEADING
from simlayer.models.fitting import estimate
from simlayer.models.native import REQUEST, NativeBuilder
from simlayer.models.prompt import EpisodeContext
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
    """In the official forms of actions and observations, which native mode uses too."""
    form, chosen, system = domain(episode.domain).prompt.native, set(_choose_steps(episode, turns)), _system(episode)
    screen = episode.initial_observation or (form.screen(freeze(episode.state)) if episode.state else "")
    prompts: list[str] = []
    responses: list[str] = []
    marks: list[Json] = []
    for index, step in enumerate(episode.steps):
        (language, action), seen = form.action(step.action, screen), form.observation(step.action, step.reply, screen)
        task, state = ("", "") if index else (episode.task or "", screen)
        turn = BenchTurn(action=action, task=task, state=state, instruction=_instruction(step))
        responses.append(f"{HEADING}\n{seen}")
        marks.append(msgspec.to_builtins(_flags(step, read_action(action, episode.domain), seen)))
        if index in chosen:
            current = (replace(turn, state=screen) if form.screen_is_state else turn).written(index + 1, language)
            yield {
                "task": episode.domain,
                "id": episode.id,
                "system_str": system,
                "prompt": [*prompts, f"{current}\n\n{REQUEST}"],
                "response": [*responses],
                "current_prompt": current,
                "turn_idx": index + 1,
                "total_turns": len(episode.steps),
                "x_turns": [*marks],
            } | ({} if episode.state is None else {"x_state": episode.state})
        prompts.append(turn.written(index + 1, language))
        screen = form.screen_after(seen, screen)


def _flags(step: Step, read_back: Action | None, seen: str) -> TurnFlags:
    """Keystrokes or a click at a point do not say which tool was called, and a world needs to know."""
    return TurnFlags(
        is_error=step.reply.is_error,
        fault=step.fault if _instruction(step) else None,
        action=None if read_back == step.action else step.action,
        reply=None if seen == step.observation else step.observation,
    )


def _system(episode: Episode) -> str:
    own, state = domain(episode.domain), freeze(episode.state or {})
    tools = episode.tools or (own.engine.tools if own.engine else ())
    scene = EpisodeContext(tools=tools, initial_state=state, instruction=episode.instruction)
    return NativeBuilder(own.prompt, estimate, name=episode.domain, start=state, state=state).opening(scene, _ROOM)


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

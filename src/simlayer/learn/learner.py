"""`learn`: from files of episodes to a world's folder, which may hold a world already."""

import copy
import logging
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from simlayer.code.evidence import EVIDENCE_FILE
from simlayer.code.runner import TOOLS_FILE
from simlayer.core.errors import InputError
from simlayer.core.gc_tuning import reduced_gc
from simlayer.core.jsontext import JsonObject, dumps
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, tool_id
from simlayer.domains import domain
from simlayer.learn.holdout import Holdout, split_episodes
from simlayer.learn.measuring import Tally, tally
from simlayer.learn.pipeline import Learned, before_search, files_in_order, in_order, learn
from simlayer.learn.redacting import redact_together
from simlayer.learn.routes import settle_routes
from simlayer.learn.schemas.refining import Drafts
from simlayer.learn.sql.dump import read_dump
from simlayer.learn.tools import declared_tools
from simlayer.learn.update.checksums import Ledger, checksum
from simlayer.learn.update.contradictions import Contradiction, contradictions
from simlayer.learn.update.disproved import newest_calls, note_disproofs
from simlayer.learn.update.drift import Drift
from simlayer.learn.update.earlier_world import WATCHED, EarlierWorld
from simlayer.learn.update.edits import Kept
from simlayer.learn.update.merging import Merged, Source, merge_episodes, read_source
from simlayer.learn.update.outdated import preferring_newer, unmarked
from simlayer.learn.update.starting_state import Start, choose_start, is_edited, next_notes
from simlayer.learn.with_code import (
    GUIDE_FILE,
    CodeWriter,
    Material,
    add_code,
    guide,
    learn_part,
    present_code,
    quiet_search,
)
from simlayer.runtime.world import World
from simlayer.storage.document import Document, SpecError, describe
from simlayer.storage.files import PathLike
from simlayer.storage.locks import exclusive
from simlayer.world.folder import (
    RECORDINGS,
    SPEC,
    STATE,
    Contents,
    bytes_of,
    check_destination,
    encoded_files,
    encoded_state,
    read_state,
    spec_to_write,
    spec_yaml,
    write_files,
)
from simlayer.world.spec_editing import edited_text

__all__ = ["Summary", "learn", "learn_folder"]

log = logging.getLogger(__name__)

_MOST_ROUNDS = 5  # of learning, each because the world was edited during the last


class ToolSummary(Struct):
    name: str
    writes: bool
    steps: int
    rules: int
    explained: float  # the share of its recorded replies that rules match
    explained_before: float | None = None  # by the world that was there, of the same replies
    kept_earlier_rules: bool = False


class Summary(Struct):
    world: str
    episodes: int
    steps: int
    kept_rules: int  # those that a person had written
    tools: list[ToolSummary]
    domain: str = "mcp"
    backend: str = "reset"
    backend_evidence: str | None = None  # what shows that it is shared
    added: int = 0  # episodes
    continued: int = 0
    contradictions: list[Contradiction] = []
    drift: list[Drift] = []
    holdout: object = None  # what `Holdout.evaluate` returned
    has_code: bool = False
    code: object = None  # what the `CodeWriter` reported


class _Inputs(Struct):
    sources: list[Source]
    state: JsonObject | None
    dump: JsonObject | None
    fresh: bool
    redact: bool
    holdout: Holdout | None
    writer: CodeWriter | None
    allow_code: bool


class _Result(Struct):
    learned: Learned
    merged: Merged
    explained_before: Counter[str] | None
    displaced_state: JsonObject | None
    holdout: object
    code: object
    drift: list[Drift]


@reduced_gc()
def learn_folder(
    sources: Sequence[PathLike],
    output: PathLike,
    *,
    state: PathLike | None = None,
    sql: PathLike | None = None,
    force: bool = False,
    fresh: bool = False,
    redact: bool = True,
    holdout: Holdout | None = None,
    writer: CodeWriter | None = None,
    allow_code: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Learn from files of episodes.

    With `force` they are added to a world at `output`; with `fresh` it starts over. What a person wrote in it stays.
    With a `holdout`, a trial world is first learned without some episodes and evaluated on them. These are then
    added to it, which leaves no tool with worse rules. A `writer` writes the world's `tools.py`.
    """
    folder = Path(output)
    with exclusive(output):
        check_destination(output, force or fresh)
        files = [read_source(source) for source in sources]
        given, dump = None if state is None else read_state(state), None if sql is None else read_dump(sql)
        inputs = _Inputs(files, given, dump, fresh, redact, holdout, writer, allow_code)
        earlier = _read_earlier(folder)
        if writer and earlier and (folder / TOOLS_FILE).exists() and TOOLS_FILE not in earlier.contents.files:
            raise InputError(f"{folder / TOOLS_FILE} does not use simlayer, and would be replaced; move it away")
        result = _learn_over(earlier, inputs, progress)
        for _ in range(_MOST_ROUNDS):
            # A person may have saved an edit meanwhile.
            if not _is_current(earlier, folder):
                check_destination(output, force or fresh)
                stale, earlier = earlier, _read_earlier(folder)
                if not (stale and earlier and earlier.means_the_same(stale)):
                    result = _learn_over(earlier, inputs, progress)
            elif (text := _write(folder, result, earlier)) is not None:
                return _summary(output, result, Document(folder / SPEC, text))
    remedy = "run again, which goes on from the author's work" if writer else "run again"
    raise InputError(f"{output} kept changing while it was being learned, so it is left as it is; {remedy}")


def _read_earlier(folder: Path) -> EarlierWorld | None:
    return EarlierWorld(folder) if (folder / SPEC).exists() else None


def _is_current(earlier: EarlierWorld | None, folder: Path, names: Sequence[str] = WATCHED) -> bool:
    return earlier.is_current(names) if earlier else not any((folder / name).exists() for name in names)


def _learn_over(earlier: EarlierWorld | None, inputs: _Inputs, progress: Progress) -> _Result:
    kept, recordings = Kept(), []
    if earlier is not None:
        earlier.complete_ledger(_learn_afresh, progress)
        kept = Kept.of(earlier.contents.spec, earlier.contents.state, earlier.declared, earlier.ledger)
        written = kept.written(earlier.contents.spec)
        recordings = earlier.starts_that_tasks_need(written) if inputs.fresh else earlier.recordings
    drafts = Drafts(kept, earlier.document.path if earlier else "")
    notes = kept.ledger.notes
    edited = is_edited(kept.state, notes)
    states, files = (
        [inputs.state, inputs.dump, kept.state],
        [recordings, *(source.episodes for source in inputs.sources)],
    )
    if inputs.redact:
        states, files = redact_together(states, files)
    files = settle_routes(files, kept, bytes_of(earlier.contents.files.get(TOOLS_FILE, b"")) if earlier else b"")
    files = [list(map(unmarked, episodes)) for episodes in files]
    given, dump, old_state = states[0], states[1], states[2] or {}
    merged = _merge(files[0], [replace(s, episodes=new) for s, new in zip(inputs.sources, files[1:], strict=True)])
    if any(e.state == old_state for e in files[0]) and any(e.state is None for e in merged.episodes):
        notes = {name: value for name, value in notes.items() if name != "derived"}  # episodes now rely on it
    start = choose_start(given, dump, old_state, notes, edited, inputs.fresh)
    kept.state = old_state
    code = present_code(
        earlier.contents if earlier else None, {} if start.displaced else old_state, notes.get("code", "")
    )
    has_engine = domain(merged.episodes[0].domain).engine is not None
    if code.source and start.state is None and not has_engine:
        start.state = old_state  # the code counts on its layout
    base = kept.only_theirs() if inputs.fresh else kept
    state_is_given = any([has_engine, start.dump, start.is_edited, given, "given" in notes and not inputs.fresh])
    state_is_given |= all(episode.state is not None for episode in merged.episodes)
    evaluation = report = None
    try:
        merged.episodes = _with_steps_first(files_in_order(merged.by_file(), start.state, copy.deepcopy(base)), merged)
        if inputs.writer is not None:  # first, since the author does not need the rules of all the episodes
            outline = before_search(merged.episodes, start.state, copy.deepcopy(base))
            part = partial(
                learn_part, whole=outline, episodes=merged.episodes, start=start, kept=kept, progress=progress
            )
            has_own_state = code.source and start.state is not None and not state_is_given
            plain = partial(part, start=replace(start, state=None)) if has_own_state else None
            code, report = inputs.writer(Material(outline, part, plain, code, state_is_given))
        if inputs.holdout is not None:
            rest, held_out = split_episodes(
                in_order(merged.episodes, start.state, base), files[0], inputs.holdout.share
            )
            trial = _learn_from(start, progress, rest, base)
            evaluation = inputs.holdout.evaluate(trial.world, held_out)
            # The rest is added as to an existing world, so that no tool gets worse rules than those that were scored.
            base = Kept.of(trial.contents.spec, trial.contents.state, base.declared, trial.ledger)
        with quiet_search() if code.source else nullcontext():
            learn_over = partial(_learn_from, start, progress)
            learned = learn_over(merged.episodes, base)
            before, several = _tally_before(kept, learned.contents, progress), bool(files[0]) or len(files) > 2
            declaring = replace(base, declared=declared_tools(merged.episodes, base.declared))  # recordings have none
            learned, found = preferring_newer(learned, declaring, before, learn_over, several=several)
    except SpecError as spec_error:
        raise _misfit_error(spec_error, earlier) from None
    if earlier is not None:
        learned.contents.files = earlier.with_own_pages(learned.contents.files)
    drafts.add_to(learned)
    whole = learned.contents
    before = _tally_before(kept, whole, progress) if found.drifts else before
    explained_before = None if before is None else before.explained
    if code.source:
        code = replace(code, state=code.state | whole.state if state_is_given else code.state)
        add_code(learned, code, base, allow_code=inputs.allow_code)
    contents = learned.contents
    newest = found.witnesses | (newest_calls(contents.recordings) if several else set())
    note_disproofs(contents, newest, allow_code=inputs.allow_code)
    learned.ledger.notes = next_notes(given, dump, notes, start, contents.state)
    if authored := ".".join(sorted(filter(None, code.authored))):
        learned.ledger.notes["code"] = authored
    contents.spec.learned = str(learned.ledger)
    if earlier is not None:
        try:
            World(contents, allow_code=inputs.allow_code)
        except SpecError as spec_error:
            log.warning("a task that was kept must be mended before the world can load: %s", describe(spec_error))
    return _Result(learned, merged, explained_before, start.displaced, evaluation, report, found.drifts)


def _learn_from(start: Start, progress: Progress, episodes: Sequence[Episode], kept: Kept) -> Learned:
    return learn(episodes, start.state, copy.deepcopy(kept), progress, dump=start.dump)


def _learn_afresh(episodes: Sequence[Episode], state: JsonObject | None, progress: Progress) -> tuple[Contents, Ledger]:
    learned = learn(episodes, state, Kept(), progress)
    return learned.contents, learned.ledger


def _merge(recordings: list[Episode], sources: list[Source]) -> Merged:
    merged = merge_episodes(recordings, sources)
    if not any(step.is_truth for episode in merged.episodes for step in episode.steps):
        raise InputError(f"{', '.join(source.name for source in sources)}: no real, unfaulted step to learn from")
    merged.episodes = _with_steps_first(merged.episodes, merged)
    return merged


def _with_steps_first(episodes: list[Episode], merged: Merged) -> list[Episode]:
    """A world takes after its first episode, which should be one that has steps."""
    return sorted(episodes, key=lambda episode: not episode.steps and episode.id not in merged.named)


def _misfit_error(spec_error: SpecError, earlier: EarlierWorld | None) -> InputError:
    """Names the line if the world has the same fault by itself."""
    if earlier is not None:
        try:
            World(replace(earlier.contents, spec=replace(earlier.contents.spec, tasks=[])))
        except SpecError as own:
            if own.problem == spec_error.problem:
                return earlier.document.error(own)
    return InputError(f"what was written in {SPEC} does not fit these episodes: {describe(spec_error)}")


def _tally_before(kept: Kept, new: Contents, progress: Progress) -> Tally | None:
    """How the earlier world's rules and state do on the new recordings."""
    if kept.spec is None or kept.spec.domain != new.spec.domain:
        return None
    spec = replace(
        kept.spec, tasks=[], tools=list({tool_id(t): t for t in [*new.spec.tools, *kept.spec.tools]}.values())
    )
    with suppress(SpecError):  # a world that does not load explains nothing
        return tally(World(replace(new, spec=spec, state=kept.state)), new.recordings, progress)
    return Tally(defaultdict(list), Counter(), Counter())


def _write(folder: Path, result: _Result, earlier: EarlierWorld | None) -> str | None:
    """The text of `world.yaml`, or `None` if nothing was written because the folder has changed."""
    contents = result.learned.contents
    spec = spec_to_write(contents)
    text = edited_text(earlier.document, spec) if earlier else spec_yaml(spec)
    files = encoded_files(contents, text)
    if earlier is not None:
        # A file whose data stays is left alone, with its layout.
        old = earlier.contents
        unchanged = {
            SPEC: earlier.document.text == text,
            STATE: dumps(old.state) == dumps(contents.state),
            RECORDINGS: dumps(old.recordings) == dumps(contents.recordings),
        }
        for name in old.files.keys() & {TOOLS_FILE, EVIDENCE_FILE}:
            unchanged[name] = bytes_of(old.files[name]) == files.get(name)
        files = {name: data for name, data in files.items() if not unchanged.get(name)}
    if not os.path.lexists(folder / GUIDE_FILE):
        files = {GUIDE_FILE: guide().encode()} | files
    spare = None
    if result.displaced_state is not None:
        spare = f"state.edited-{checksum(result.displaced_state)}.json"
        files = {spare: encoded_state(result.displaced_state)} | files
    added = [name for name, data in files.items() if earlier and data is not None and not (folder / name).exists()]
    if not write_files(folder, files, lambda name: _is_current(earlier, folder, [name])):
        return None
    for name in added:
        with suppress(OSError):
            shutil.copymode(folder / SPEC, folder / name)  # a private world stays private
    if spare:
        log.warning("the state that you gave replaces your edited %s, which is now %s", STATE, folder / spare)
    return text


def _summary(output: PathLike, result: _Result, document: Document) -> Summary:
    learned, merged, before = result.learned, result.merged, result.explained_before
    world, rules = learned.world, learned.contents.spec.rules
    tools = []
    for name in world.toolbox.entries:
        steps = len(world.recordings.by_tool.get(name, ()))
        if steps or not (world.built_in and name in world.built_in.tools):
            summary = ToolSummary(
                name=name,
                writes=name in world.dependencies.writers,
                steps=steps,
                rules=len(world.rules.get(name, ())),
                explained=learned.counts.explained[name] / (steps or 1),
                explained_before=None if before is None else before[name] / (steps or 1),
                kept_earlier_rules=name in learned.held_back,
            )
            tools.append(summary)
    return Summary(
        world=str(output),
        episodes=len(merged.episodes),
        steps=sum(tool.steps for tool in tools),
        kept_rules=sum(rule.written() for rule in rules),
        tools=tools,
        domain=world.domain,
        backend=world.spec.backend or "reset",
        backend_evidence=learned.backend_evidence,
        added=merged.added,
        continued=merged.continued,
        contradictions=list(contradictions(rules, document, learned.counts, merged.named)),
        drift=result.drift,
        holdout=result.holdout,
        has_code=TOOLS_FILE in learned.contents.files,
        code=result.code,
    )

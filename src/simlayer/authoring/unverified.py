"""`new --model` and `new --coder`: a `tools.py` from the tools' descriptions alone. No recording vouches for it."""

import ast
import tempfile
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from simlayer.authoring import blocks
from simlayer.authoring.author import Draft
from simlayer.authoring.rounds import NOTHING_LEFT, Review, Round, Rounds
from simlayer.code.evidence import Evidence
from simlayer.code.runner import CodeError
from simlayer.core.errors import InputError
from simlayer.core.jsontext import dumps
from simlayer.domains.starter import StarterOptions
from simlayer.fidelity.check.impurity import suspicions
from simlayer.fidelity.check.watched_runner import WatchedRunner
from simlayer.learn.new_world import Made, new_world
from simlayer.learn.update.checksums import Ledger, checksum
from simlayer.learn.with_code import GUIDE_FILE, Code, guide
from simlayer.runtime.world import World
from simlayer.storage.files import PathLike
from simlayer.world.folder import Contents, check_destination, read_folder, write_folder

_REMARK = (
    "There are no recordings. Write every tool from its description and schema, and from what you know of this system, "
    "with its likely errors. If the tools read data that none of them creates, put believable records in state.json."
)


class NoUsableCode(InputError):
    """No round gave code that runs."""


class Drafted(Made):
    """What `new` wrote with an author."""

    lines: int
    rounds: list[Round]
    unverified: bool = True


def new_drafted_world(
    output: PathLike, options: StarterOptions, rounds: Rounds, *, force: bool, allow_code: bool
) -> Drafted:
    """Nothing is written unless the code runs. The caller holds the output's lock."""
    check_destination(output, force)
    if Path(output, "tools.py").exists():
        raise InputError(f"{Path(output, 'tools.py')} would be replaced; move it away, or choose another path")
    with tempfile.TemporaryDirectory() as folder:
        made, starter = new_world("mcp", folder, options), read_folder(folder)[0]
    starter.spec = replace(starter.spec, rules=[], defaults={})  # the code takes the place of rules from schemas
    contents = with_drafted_code(starter, rounds, allow_code=allow_code)
    if not Path(output, GUIDE_FILE).exists():
        contents.files[GUIDE_FILE] = guide().encode()
    write_folder(output, contents, force=force)
    rounds.forget()
    lines = Path(output, "tools.py").read_bytes().count(b"\n")
    return Drafted(str(output), made.domain, made.tools, 0, lines, rounds.done)


def with_drafted_code(contents: Contents, rounds: Rounds, *, allow_code: bool) -> Contents:
    """The world with code that is marked as unverified. Raises `NoUsableCode`."""
    kept: list[tuple[int, Draft]] = []

    def review(draft: Draft) -> Review:
        draft = replace(draft, state=draft.state | contents.state)
        flaw, lacking = _try_out(contents, draft, allow_code)
        if not flaw:
            kept.append((len(lacking), draft))
        flaw = flaw or (f"it lacks {', '.join(lacking)}" if lacking else "")
        return Review(draft, None, flaw, "" if flaw else NOTHING_LEFT)

    stopped = rounds.run(contents, Review(Draft("", contents.state), None), review, [_REMARK])
    if not kept:
        rounds.forget()
        raise NoUsableCode(f"no usable tools.py was written: {rounds.done[-1].reason if rounds.done else stopped}")
    draft = min(reversed(kept), key=lambda each: each[0])[1]
    authored = ".".join(sorted(block.checksum for block in blocks.split(draft.source)))
    ledger = Ledger(notes={"code": authored, "state": checksum([draft.state])})
    code = Code(draft.source.encode(), draft.state, evidence=Evidence(unverified=True).encoded())
    return code.added_to(replace(contents, spec=replace(contents.spec, learned=str(ledger)), state=draft.state))


def _try_out(contents: Contents, draft: Draft, allow_code: bool) -> tuple[str, list[str]]:
    """What is wrong with the code, and which tools it lacks. Each is called twice, with arguments from its schema."""
    code = Code(draft.source.encode(), draft.state)
    try:
        with closing(WatchedRunner(code.source, allow_code=allow_code)) as runner:
            world = World(code.added_to(replace(contents, state=draft.state)), runner=runner)
            if not (world.code and world.code.tools):
                return "it defines no tool", []
            sim = world.start(faults=[])
            for tool in [*world.code.tools] * 2:
                example = world.toolbox.require(tool).inputs.example()
                sim.step(tool, arguments := example if isinstance(example, dict) else {})
                if crash := runner.take()[0]:
                    return f"{tool} {dumps(arguments).decode()} fails: {crash}", []
    except CodeError as error:
        return str(error), []
    flaw = next((each.problem.message for each in suspicions(ast.parse(draft.source)) if each.certain), "")
    return flaw, [tool for tool in world.toolbox.entries if tool not in world.code.tools and tool not in world.rules]

"""What a language model is told about a repository. The terminal chooses the files that it is shown."""

from functools import partial
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action
from simlayer.domains.swe.tools import SHELLS
from simlayer.domains.swe.workspace import Workspace
from simlayer.domains.terminal.native import output_shows_failure
from simlayer.domains.terminal.prompt import slice_files
from simlayer.models.native_form import NativeForm
from simlayer.models.prompt import DomainPrompt

_TASK: Final = (
    "You simulate a coding agent's file tools and shell in a repository. Work out from the files what programs and "
    "tests print, failures included."
)


class RepositoryForm(NativeForm):
    task = _TASK

    def reply(self, action: Action, observation: str, screen: str) -> tuple[str, bool | None]:
        return observation, output_shows_failure(observation) if action.tool in SHELLS else None


PROMPT: Final = DomainPrompt(
    task=f"{_TASK} In a JSON Pointer each / of a path is ~1, as in /files/~1project~1a.py.",
    state=slice_files,
    least_state=partial(slice_files, only_involved=True),
    failure="the tool refuses the call, or the command's exit status is not 0",
    failures_write=True,
    native=RepositoryForm(),
)


def known_lines(space: Workspace, only: str | None) -> JsonObject:
    """Remarks on the viewer, and on the files that are known in part: one, or all with the changed ones first."""
    remarks: JsonObject = {"Open in the viewer": path} if (path := space.note("view", "path")) else {}
    changed = space.note("was", default=())
    for path in sorted(space.note("part", default=()), key=lambda path: path not in changed)[: None if only else 3]:
        lines = space.held(path)
        runs = {f"from line {at + 1}": "\n".join(run) for at, run in lines.runs() if any(run)}
        if runs and only in (None, path):
            remarks[f"Known lines of {path}" + (f" ({lines.count} in all)" if lines.bounded else "")] = runs
    return remarks

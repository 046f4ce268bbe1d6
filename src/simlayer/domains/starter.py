"""What `simlayer new` gives a domain, and the starter world that it gets back."""

import logging
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field

from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import first_few
from simlayer.core.records import Episode
from simlayer.core.redaction import default_redactor
from simlayer.storage.files import PathLike

log = logging.getLogger(__name__)


class StarterOptions(Struct, frozen=True, kw_only=True):
    """What the user gave `simlayer new`.

    Attributes:
        tools: The file or folder of `--tools`.
        openapi: The file of `--openapi`.
        command: The words after `--`.
        directory: The folder of `--dir`.
    """

    tools: PathLike | None = None
    openapi: PathLike | None = None
    command: Sequence[str] = ()
    directory: Path | None = None

    def only(self, domain: str, *useful: str) -> None:
        """Raises `InputError` if an option other than the `useful` ones was given."""
        flags = {"tools": "--tools", "openapi": "--openapi", "command": "a command", "directory": "--dir"}
        for name, flag in flags.items():
            if getattr(self, name) and name not in useful:
                raise InputError(f"`new {domain}` has no use for {flag}")


class Starter(Struct, frozen=True):
    """A small working world, for `simlayer new` to write.

    Attributes:
        spec_text: The text of `world.yaml`, with its comments.
        state: The initial state.
        recordings: Recorded episodes.
        files: Further files of the world's folder, by name: each a path to copy, or the content.
    """

    spec_text: str
    state: JsonObject = field(default_factory=dict)
    recordings: list[Episode] = field(default_factory=list)
    files: dict[str, Path | bytes] = field(default_factory=dict)


def redact_files(files: JsonObject) -> JsonObject:
    """A user's files, with placeholders for their secrets."""
    cleaned: JsonObject = default_redactor(in_code=True).redact(files)
    if changed := [path for path in cleaned if cleaned[path] != files.get(path)]:
        log.warning("replaced secrets with placeholders in %s", first_few(changed, 3))
    return cleaned

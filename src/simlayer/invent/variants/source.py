"""Reading the world that variants are made from."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.redaction import default_redactor
from simlayer.runtime.world import World
from simlayer.storage.document import SpecError, convert
from simlayer.tasks.changes import FILE_DOMAINS
from simlayer.world.folder import Contents, read_folder
from simlayer.world.spec import WorldSpec


def read_source(path: Path, allow_code: bool) -> Contents:
    """Read a world without its secrets, since one that was added by hand would be copied into every generated world.

    Raises:
        InputError: If the world is malformed, or of a domain that has no variants.
    """
    contents, document = read_folder(path)
    if (domain := contents.spec.domain) not in ("mcp", *FILE_DOMAINS):
        raise InputError(f"{path}: variants are made of tool, terminal and swe worlds, not of {domain}")
    redactor = default_redactor(in_code=domain in FILE_DOMAINS)
    state = redactor.redact(contents.state)
    recordings = list(map(redactor.redact_episode, contents.recordings))
    written = jsontext.copy(msgspec.to_builtins(contents.spec))
    try:
        spec = contents.spec if (clean := redactor.redact(written)) is written else convert(clean, WorldSpec)
        World(contents := replace(contents, spec=spec, state=state, recordings=recordings), allow_code=allow_code)
    except SpecError as spec_error:
        raise document.error(spec_error) from None
    return contents

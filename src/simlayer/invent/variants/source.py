"""Reading the world that variants are made from."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from simlayer.code.evidence import EVIDENCE_FILE, checksum_of, read_evidence
from simlayer.code.runner import TOOLS_FILE
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.redaction import Redactor, default_redactor
from simlayer.runtime.world import World
from simlayer.storage.document import SpecError, convert
from simlayer.storage.files import read_text
from simlayer.tasks.changes import FILE_DOMAINS
from simlayer.world.folder import Contents, bytes_of, read_folder
from simlayer.world.spec import WorldSpec


def read_source(path: Path, allow_code: bool) -> Contents:
    """Read a world without its secrets, since one that was added by hand would be copied into every generated world.

    Raises:
        InputError: If the world is malformed, or of a domain that has no variants.
    """
    contents, document = read_folder(path)
    if (domain := contents.spec.domain) not in ("mcp", "http", *FILE_DOMAINS):
        raise InputError(f"{path}: variants are made of tool, REST, terminal and swe worlds, not of {domain}")
    redactor = default_redactor(in_code=domain in FILE_DOMAINS)
    state = redactor.redact(contents.state)
    recordings = list(map(redactor.redact_episode, contents.recordings))
    if TOOLS_FILE in contents.files:
        contents.files |= _redacted_code(contents, path, redactor)
        state, recordings = redactor.redact(state), list(map(redactor.redact_episode, recordings))
    written = jsontext.copy(msgspec.to_builtins(contents.spec))
    try:
        spec = contents.spec if (clean := redactor.redact(written)) is written else convert(clean, WorldSpec)
        World(contents := replace(contents, spec=spec, state=state, recordings=recordings), allow_code=allow_code)
    except SpecError as spec_error:
        raise document.error(spec_error) from None
    return contents


def _redacted_code(contents: Contents, folder: Path, redactor: Redactor) -> dict[str, bytes]:
    """`tools.py` and its evidence, if it holds a secret. The code and `redactor` share their secrets."""
    in_code = default_redactor(in_code=True)
    in_code.remember(redactor.late_spellings().values())
    source = read_text(folder / TOOLS_FILE)
    if (clean := in_code.redact(source)) is source:
        return {}
    redactor.remember(in_code.remembered)
    files = {TOOLS_FILE: clean.encode()}
    if EVIDENCE_FILE in contents.files:
        evidence = read_evidence(bytes_of(contents.files[EVIDENCE_FILE]), source.encode(), str(folder / EVIDENCE_FILE))
        files[EVIDENCE_FILE] = replace(evidence, checksum=checksum_of(files[TOOLS_FILE])).encoded()
    return files

"""`new`: a starter world for a domain, from the function `starter` in the module of that name."""

import tempfile
from importlib import import_module
from pathlib import Path

from msgspec import Struct

from simlayer.core.errors import InputError, suggest
from simlayer.core.records import DOMAINS
from simlayer.learn.starters.starter import Options, Starter
from simlayer.runtime.world import World
from simlayer.storage.document import Document, SpecError, convert, describe
from simlayer.storage.files import PathLike
from simlayer.world.folder import SPEC, Contents, check_destination, write_folder
from simlayer.world.spec import WorldSpec


class Made(Struct):
    world: str
    domain: str
    tools: list[str]
    rules: int


def new_world(domain: str, output: PathLike, options: Options, *, force: bool = False) -> Made:
    """Writes nothing unless the result loads."""
    if domain not in DOMAINS:
        raise InputError(f"no starter for the domain {domain!r}; {suggest(domain, DOMAINS)}")
    check_destination(output, force)
    starter: Starter = import_module(f"{__package__}.{domain}").starter(options)
    try:
        contents = Contents(_parsed(starter.spec_text), starter.state, starter.recordings, starter.files)
        world = World(contents)
    except SpecError as spec_error:
        raise InputError(f"{options.tools or 'the tool list'}: {describe(spec_error)}") from None
    write_folder(output, contents, force=force, spec_text=starter.spec_text)
    return Made(str(output), domain, list(world.toolbox.entries), len(contents.spec.rules))


def _parsed(spec_text: str) -> WorldSpec:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, SPEC)
        path.write_text(spec_text, encoding="utf-8")
        return convert(Document(path).data, WorldSpec)

"""`simlayer new`: writing a domain's starter world."""

from msgspec import Struct

from simlayer import domains
from simlayer.core.errors import InputError
from simlayer.core.records import DOMAINS
from simlayer.domains.starter import Starter, StarterOptions
from simlayer.learn.schemas.starters import from_openapi, from_tools
from simlayer.runtime.world import World
from simlayer.storage.document import Document, SpecError, convert, describe
from simlayer.storage.files import PathLike
from simlayer.world.folder import SPEC, Contents, check_destination, write_folder
from simlayer.world.spec import WorldSpec


class Made(Struct):
    """What `new` wrote."""

    world: str
    domain: str
    tools: list[str]
    rules: int


def new_world(domain: str, output: PathLike, options: StarterOptions, *, force: bool = False) -> Made:
    """Write a domain's starter world to the folder `output`. Nothing is written unless the world loads."""
    own = domains.domain(domain)
    check_destination(output, force)
    if domain == "http" and options.openapi:
        options.only(domain, "openapi")
        starter = from_openapi(options.openapi)
    else:
        with DOMAINS.blaming(domain):
            starter = own.starter(options)
    try:
        spec = _parsed(starter)
        if domain == "mcp" and not spec.rules and (drafted := from_tools(World(Contents(spec)).spec.tools)):
            spec = _parsed(starter := drafted)
        contents = Contents(spec, starter.state, starter.recordings, starter.files)
        world = World(contents)
    except SpecError as spec_error:
        origin = (
            options.tools or options.openapi or ("the tool list" if options.command else f"the starter of {domain}")
        )
        raise InputError(f"{origin}: {describe(spec_error)}") from None
    write_folder(output, contents, force=force, spec_text=starter.spec_text)
    return Made(str(output), domain, list(world.toolbox.entries), len(contents.spec.rules))


def _parsed(starter: Starter) -> WorldSpec:
    return convert(Document(SPEC, starter.spec_text).data, WorldSpec)

"""The author that the user named."""

from simlayer.authoring.author import Author
from simlayer.authoring.coder import CodingAgent
from simlayer.authoring.model import ModelAuthor
from simlayer.code.runner import TOOLS_FILE
from simlayer.code.sandbox.runner import SandboxedRunner
from simlayer.core.errors import InputError
from simlayer.models import open_model
from simlayer.models.settings import ModelSettings
from simlayer.runtime.world import refuse_bare_url

_REQUEST_SECONDS = 1800  # a whole file, after long reasoning


def open_author(model: str | None, base_url: str | None, coder: str | None, *, allow_code: bool) -> Author | None:
    """`None` if there is neither a model nor a coder. Raises `InputError` now if the code could not be run later."""
    refuse_bare_url(model, base_url)
    author: Author
    if model is not None and coder is not None:
        raise InputError("give --model or --coder, not both")
    if model is not None:
        author = ModelAuthor(open_model(model, base_url, ModelSettings(thinking=True, timeout=_REQUEST_SECONDS)))
    elif coder is not None:
        author = CodingAgent(coder, allow_code=allow_code)
    else:
        return None
    SandboxedRunner(b"", TOOLS_FILE, confined=not allow_code).close()
    return author

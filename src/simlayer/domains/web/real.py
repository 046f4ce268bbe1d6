"""The real thing for the web domain: Chromium."""

from functools import partial

from simlayer.core.errors import InputError
from simlayer.domains.gui import tools
from simlayer.domains.gui.real import RealScreen
from simlayer.domains.parts import LaunchOptions


def launch(options: LaunchOptions) -> RealScreen:
    """Opens `url`, or else an empty page."""
    options.only("web", "url", "sandbox")
    if options.url is not None and not options.url.lower().startswith(("http://", "https://", "file://")):
        raise InputError(f"{options.url!r} is not a page's address; start it with http://, https:// or file://")
    try:
        from simlayer.domains.web.browser import Browser
    except ModuleNotFoundError as error:
        raise InputError(f"a real browser needs {error.name}; install simlayer with its `web` extra") from None
    return RealScreen("web", tools.WEB, partial(Browser, options), options.timeout)

"""The web domain: a browser, seen as a tree of elements."""

from functools import partial
from random import Random

from simlayer.core.errors import InputError
from simlayer.core.records import Action, Episode
from simlayer.domains import register_domain
from simlayer.domains.gui import explore_policy, tools
from simlayer.domains.gui.domain import GuiDomain, screen_prompt
from simlayer.domains.gui.engine import GuiEngine
from simlayer.domains.gui.native import WebForm
from simlayer.domains.gui.platform import Notice, Platform
from simlayer.domains.gui.real import RealScreen
from simlayer.domains.parts import LaunchOptions


class WebEngine(GuiEngine):
    tools = tools.WEB
    platform = Platform(
        dialog="dialog",
        text="paragraph",
        button="button",
        field="textbox",
        progress="progressbar",
        blocked='Error: <div role="dialog"> intercepts pointer events',
        stale="Error: element {id!r} is not attached to the DOM",
        popup=Notice("Stay in touch", "Get our newsletter every week.", ("No thanks", "Close")),
        consent=Notice("Cookies", "This site uses cookies to measure visits.", ("Accept all", "Reject all")),
        signed_out=Notice("Sign in", "Your session has expired. Sign in to continue.", ("Sign in",)),
        crash=Notice("Aw, Snap!", "Page crashed", ("Reload",)),
        reloads=True,
    )


@register_domain("web")
class WebDomain(GuiDomain):
    prompt = screen_prompt(
        "You simulate a web browser. A page is an accessibility tree, one element a line. Elements keep their ids.",
        "An action is a tool call as JSON. `bid`, `ref` and `target` are ids, and `code` holds calls.",
        WebForm(),
    )
    engine = WebEngine

    def launch(self, options: LaunchOptions) -> RealScreen:
        """Opens `url`, or else an empty page."""
        options.only(self.name, "url", "sandbox")
        if options.url is not None and not options.url.lower().startswith(("http://", "https://", "file://")):
            raise InputError(f"{options.url!r} is not a page's address; start it with http://, https:// or file://")
        try:
            from simlayer.domains.web.browser import Browser
        except ModuleNotFoundError as error:
            raise InputError(f"a real browser needs {error.name}; install simlayer with its `web` extra") from None
        return RealScreen(self.name, tools.WEB, partial(Browser, options), options.timeout)

    def next_action(self, random: Random, episode: Episode) -> Action:
        return explore_policy.web(random, episode)

"""The web domain: a browser, seen as a tree of elements."""

from random import Random

from simlayer.core.records import Action, Episode
from simlayer.domains import register_domain
from simlayer.domains.gui import explore_policy, tools
from simlayer.domains.gui.domain import GuiDomain
from simlayer.domains.gui.engine import GuiEngine
from simlayer.domains.gui.excerpt import show_least, show_state
from simlayer.domains.gui.platform import Notice, Platform
from simlayer.models.prompt import DomainPrompt

PROMPT = DomainPrompt(
    task="You simulate a web browser. A page is an accessibility tree, one element a line. Elements keep their ids.",
    actions="An action is a tool call as JSON. `bid`, `ref` and `target` are ids, and `code` holds calls.",
    state=show_state,
    least_state=show_least,
    failure="the action cannot be carried out",
)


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
    prompt = PROMPT
    engine = WebEngine

    def next_action(self, random: Random, episode: Episode) -> Action:
        return explore_policy.web(random, episode)

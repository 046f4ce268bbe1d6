"""The os domain: a desktop, seen as a tree of elements."""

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
    task="You simulate a desktop. Its windows are an accessibility tree, one widget a line.",
    actions="An action is a tool call as JSON. `bid` is an id. `code` clicks in a `box` (left, top, width, height).",
    state=show_state,
    least_state=show_least,
    failure="the action cannot be carried out",
)


class DesktopEngine(GuiEngine):
    tools = tools.OS
    platform = Platform(
        menus=True,
        dialog="dialog",
        text="label",
        button="push_button",
        field="entry",
        progress="progress_bar",
        blocked="Error: a modal dialog has grabbed the pointer and the keyboard",
        stale="Error: widget {id!r} is defunct",
        popup=Notice("Software Updater", "Updates are available for this computer.", ("Remind Me Later", "Close")),
        consent=Notice("Privacy", "May this program store cookies and send usage data?", ("Allow", "Deny")),
        signed_out=Notice("Screen Locked", "The session is locked. Unlock it to continue.", ("Unlock",)),
        crash=Notice("Crash Report", "The application has closed unexpectedly", ("Relaunch",)),
    )


@register_domain("os")
class DesktopDomain(GuiDomain):
    prompt = PROMPT
    engine = DesktopEngine

    def next_action(self, random: Random, episode: Episode) -> Action:
        return explore_policy.desktop(random, episode)

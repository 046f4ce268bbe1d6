from simlayer.core.environment import ClosingEnvironment
from simlayer.domains.gui import explore_policy, tools
from simlayer.domains.gui.actions import typed_action
from simlayer.domains.gui.engine import GuiEngine
from simlayer.domains.gui.excerpt import show_least, show_state
from simlayer.domains.gui.faults import FAULTS, PROFILES
from simlayer.domains.gui.platform import Notice, Platform
from simlayer.domains.parts import Domain, Launch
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


def _launch(options: Launch) -> ClosingEnvironment:
    from simlayer.domains.os.real import launch

    return launch(options)


DOMAIN = Domain(
    prompt=PROMPT,
    engine=DesktopEngine,
    faults=FAULTS,
    profiles=PROFILES,
    launch=_launch,
    typed=typed_action,
    wander=explore_policy.desktop,
)

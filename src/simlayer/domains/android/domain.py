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
    task="You simulate an Android phone. The screen is a tree of the visible views, one a line.",
    actions="An action is a tool call as JSON. `index` is the id of a view, and `x` and `y` are pixels.",
    state=show_state,
    least_state=show_least,
    failure="the action cannot be carried out",
)


class AndroidEngine(GuiEngine):
    tools = tools.ANDROID
    platform = Platform(
        touch=True,
        dialog="AlertDialog",
        text="TextView",
        button="Button",
        field="EditText",
        progress="ProgressBar",
        blocked="Error: the touch went to a dialog in front of the app",
        stale="Error: StaleObjectException: view {id!r} is no longer on the screen",
        popup=Notice("Notifications", "Allow this app to send you notifications?", ("Allow", "Don't allow")),
        consent=Notice("Your privacy", "This app uses cookies and similar identifiers.", ("Accept", "Decline")),
        signed_out=Notice("Sign in", "You have been signed out. Sign in to continue.", ("Sign in",)),
        crash=Notice("App has stopped", "The app has stopped", ("Open app again",)),
    )


def _launch(options: Launch) -> ClosingEnvironment:
    from simlayer.domains.android.real import launch

    return launch(options)


DOMAIN = Domain(
    prompt=PROMPT,
    engine=AndroidEngine,
    faults=FAULTS,
    profiles=PROFILES,
    launch=_launch,
    typed=typed_action,
    wander=explore_policy.android,
)

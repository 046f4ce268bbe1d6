"""The android domain: a phone, seen as a tree of elements."""

from functools import partial
from random import Random

from simlayer.core.records import Action, Episode
from simlayer.domains import register_domain
from simlayer.domains.gui import explore_policy, tools
from simlayer.domains.gui.domain import GuiDomain, screen_prompt
from simlayer.domains.gui.engine import GuiEngine
from simlayer.domains.gui.native import AndroidForm
from simlayer.domains.gui.platform import Notice, Platform
from simlayer.domains.gui.real import RealScreen
from simlayer.domains.parts import LaunchOptions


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


@register_domain("android")
class AndroidDomain(GuiDomain):
    prompt = screen_prompt(
        "You simulate an Android phone. The screen is a tree of the visible views, one a line.",
        "An action is a tool call as JSON. `index` is the id of a view, and `x` and `y` are pixels.",
        AndroidForm(),
    )
    engine = AndroidEngine

    def launch(self, options: LaunchOptions) -> RealScreen:
        """`device` is a serial, needed if there are several. `command` is an app to open first."""
        options.only(self.name, "device", "command")
        from simlayer.domains.android.phone import Phone

        return RealScreen(self.name, tools.ANDROID, partial(Phone, options), options.timeout)

    def next_action(self, random: Random, episode: Episode) -> Action:
        return explore_policy.android(random, episode)

"""The os domain: a desktop, seen as a tree of elements."""

import sys
from functools import partial
from random import Random

from simlayer.core.errors import InputError
from simlayer.core.records import Action, Episode
from simlayer.domains import register_domain
from simlayer.domains.gui import explore_policy, tools
from simlayer.domains.gui.domain import GuiDomain, screen_prompt
from simlayer.domains.gui.engine import GuiEngine
from simlayer.domains.gui.native import DesktopForm
from simlayer.domains.gui.platform import Notice, Platform
from simlayer.domains.gui.real import RealScreen
from simlayer.domains.parts import LaunchOptions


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
    prompt = screen_prompt(
        "You simulate a desktop. Its windows are an accessibility tree, one widget a line.",
        "An action is a tool call as JSON. `bid` is an id. `code` clicks in a `box` (left, top, width, height).",
        DesktopForm(),
    )
    engine = DesktopEngine

    def launch(self, options: LaunchOptions) -> RealScreen:
        """Starts `command`, in a home folder that is a copy of `directory`."""
        options.only(self.name, "command", "directory", "sandbox")
        if not options.command:
            raise InputError("the os domain needs the command of a program with a window, such as `-- mousepad`")
        if sys.platform != "linux":
            raise InputError("recording a desktop program needs Linux")
        from simlayer.domains.os.program import Program

        desktop = RealScreen(self.name, tools.OS, partial(Program, options), options.timeout)
        desktop.sandboxed = options.sandbox
        return desktop

    def next_action(self, random: Random, episode: Episode) -> Action:
        return explore_policy.desktop(random, episode)

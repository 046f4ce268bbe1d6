"""The real thing for the android domain: a phone or an emulator that `adb` can reach."""

from functools import partial

from simlayer.domains.android.phone import Phone
from simlayer.domains.gui import tools
from simlayer.domains.gui.real import RealScreen
from simlayer.domains.parts import LaunchOptions


def launch(options: LaunchOptions) -> RealScreen:
    """`device` is a serial, needed if there are several. `command` is an app to open first."""
    options.only("android", "device", "command")
    return RealScreen("android", tools.ANDROID, partial(Phone, options), options.timeout)

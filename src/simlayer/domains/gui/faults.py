"""Faults of screens. The engine acts them out, and a careful agent can get past each."""

from typing import Annotated, Final, Literal

from msgspec import Meta

from simlayer.core.jsontext import Json
from simlayer.faults.condition import EngineFault
from simlayer.faults.fault import Fault


class Dialog(EngineFault, frozen=True, kw_only=True):
    """A dialog opens just before the action lands, and blocks the screen until it is dismissed."""

    style: Literal["dialog", "cookie_banner"] = "dialog"
    message: str | None = None


class CookieBanner(Dialog, frozen=True, kw_only=True):
    style: Literal["dialog", "cookie_banner"] = "cookie_banner"


class SlowLoad(EngineFault, frozen=True, kw_only=True):
    """The action is taken, but its result shows only after so many further calls, the last of them a wait."""

    waits: Annotated[int, Meta(ge=1, le=100)] = 1


class StaleElement(EngineFault, frozen=True, kw_only=True):
    """The element was redrawn and has a new id, so the action misses it."""


class LoggedOut(EngineFault, frozen=True, kw_only=True):
    """A sign-in form takes the screen's place. What is given here must be typed; the rest is filled in already."""

    username: str | None = None
    password: str | None = None


class AppCrash(EngineFault, frozen=True, kw_only=True):
    """The program dies. It can be started again, without what had been entered."""


FAULTS: Final[dict[str, type[Fault]]] = {
    "dialog": Dialog,
    "cookie_banner": CookieBanner,
    "slow_load": SlowLoad,
    "stale_element": StaleElement,
    "logged_out": LoggedOut,
    "app_crash": AppCrash,
}

PROFILES: Final[dict[str, Json]] = {
    "interruptions": [
        {"kind": "dialog", "rate": 0.08},
        {"kind": "slow_load", "rate": 0.1},
        {"kind": "stale_element", "rate": 0.08},
    ],
    "unstable": [
        {"kind": "dialog", "rate": 0.08},
        {"kind": "slow_load", "rate": 0.15, "waits": 2},
        {"kind": "stale_element", "rate": 0.1},
        {"kind": "logged_out", "rate": 0.04},
        {"kind": "app_crash", "rate": 0.04},
    ],
}

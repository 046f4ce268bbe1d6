"""What differs between a browser, a phone and a desktop."""

from typing import Final

from msgspec import Struct

SCREEN_DOMAINS: Final = ("web", "android", "os")


class Notice(Struct, frozen=True):
    title: str
    message: str
    buttons: tuple[str, ...]


class Platform(Struct, frozen=True, kw_only=True):
    touch: bool = False  # a finger gives the focus only to a field
    menus: bool = False  # whether menus and modal dialogs take all input while they are open
    # Roles, for the screens that faults put up.
    dialog: str
    text: str
    button: str
    field: str
    progress: str
    # Wording. `{id}` stands for the element's id.
    missing: str = "Error: no element with id {id!r} on the screen"
    blocked: str
    stale: str
    popup: Notice
    consent: Notice
    signed_out: Notice
    crash: Notice
    reloads: bool = False  # whether a restart comes back to the same page, and not to the first screen

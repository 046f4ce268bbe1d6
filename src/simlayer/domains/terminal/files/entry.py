"""One file, directory or link, and its form in the state."""

import base64
import math
from datetime import UTC, datetime
from typing import Final, Literal

from msgspec import Struct

from simlayer.core.jsontext import Json
from simlayer.core.state import FrozenDict

Kind = Literal["file", "dir", "symlink"]

USUAL_MODES: Final[dict[Kind, int]] = {"file": 0o644, "dir": 0o755, "symlink": 0o777}
_FIELDS: Final = ("type", "text", "base64", "target", "mode", "mtime", "link", "owner", "unknown")


class Entry(Struct, frozen=True):
    type: Kind = "file"
    data: bytes = b""
    mode: int = 0o644
    target: str = ""
    mtime: float | None = None
    link: str | None = None  # equal in all the names of a file that has hard links
    owner: str | None = None  # "user:group", if not the shell's own
    unknown: str | None = None  # why the state lacks the content: "large", "secret", "ignored" or "generated"

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


DIRECTORY: Final = Entry("dir", mode=0o755)


def decode(value: Json) -> Entry:
    """Raises `ValueError` for a value that describes no file."""
    if isinstance(value, str):
        return Entry("file", value.encode(errors="replace"))
    if not isinstance(value, dict):
        raise ValueError("a file is text, or an object with type, text, base64 or target, mode and mtime")
    for name in value:
        if name not in _FIELDS and not name.startswith("x_"):
            raise ValueError(f"unknown field {name!r}; a file has {', '.join(_FIELDS)}")
        if name in _FIELDS and name not in ("mode", "mtime") and not isinstance(value[name], str):
            raise ValueError(f"{name} must be text")
    kind = value.get("type", "symlink" if "target" in value else "file")
    if kind not in USUAL_MODES:
        raise ValueError(f"type must be file, dir or symlink, not {kind!r}")
    if kind == "symlink" and not value.get("target"):
        raise ValueError("a symlink needs a target")
    try:
        data = base64.b64decode("".join(value["base64"].split()), validate=True) if "base64" in value else None
    except ValueError:
        raise ValueError("base64 is not valid Base64") from None
    return Entry(
        kind,
        value.get("text", "").encode(errors="replace") if data is None else data,
        _mode(value.get("mode"), kind),
        value.get("target", ""),
        _time(value.get("mtime")),
        value.get("link"),
        value.get("owner"),
        value.get("unknown"),
    )


def _mode(mode: Json, kind: Kind) -> int:
    if mode is None:
        return USUAL_MODES[kind]
    if isinstance(mode, str) and (digits := mode.removeprefix("0o")) and not digits.strip("01234567"):
        return int(digits, 8) & 0o7777
    if type(mode) is int and mode >= 0:
        # People write `mode: 755` and mean octal. Read as a number, each of these would be a mode that nobody uses.
        return int(str(mode), 8) if mode in _MEANT_AS_OCTAL else mode & 0o7777
    raise ValueError(f'mode must be octal digits such as "755", or a number, not {mode!r}')


_MEANT_AS_OCTAL: Final = frozenset((555, 600, 640, 644, 660, 664, 666, 700, 711, 744, 750, 755, 770, 775, 777))


def _time(mtime: Json) -> float | None:
    if mtime is None or (type(mtime) in (int, float) and math.isfinite(mtime) and abs(mtime) < 2**35):
        return mtime  # type: ignore[no-any-return]
    try:
        moment = datetime.fromisoformat(mtime)
    except (TypeError, ValueError):
        raise ValueError(f"mtime must be seconds since 1970 or an ISO date, not {mtime!r}") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def encode(entry: Entry) -> Json:
    """The shortest frozen form: plain text where that says it all."""
    fields: dict[str, Json] = {"type": entry.type}
    if entry.type == "symlink":
        fields["target"] = entry.target
    elif entry.type == "file" and (entry.data or not entry.unknown):
        try:
            fields["text"] = entry.data.decode()
        except UnicodeDecodeError:
            fields["base64"] = base64.b64encode(entry.data).decode()
    if entry.mode != USUAL_MODES[entry.type]:
        fields["mode"] = entry.mode
        if entry.mode in _MEANT_AS_OCTAL:
            fields["mode"] = f"{entry.mode:o}"
    optional = {"mtime": entry.mtime, "link": entry.link, "owner": entry.owner, "unknown": entry.unknown}
    fields.update((name, value) for name, value in optional.items() if value is not None)
    return fields["text"] if len(fields) == 2 and "text" in fields else FrozenDict(fields)

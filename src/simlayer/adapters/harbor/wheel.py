"""The running simlayer as a wheel. No package index has it, and an image must have the version that made the export."""

import base64
import hashlib
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

_PACKAGE = Path(__file__).parents[2]
_WHEEL = b"Wheel-Version: 1.0\nGenerator: simlayer\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path) -> Path:
    """The same source gives the same bytes, so a container engine installs it once for all tasks."""
    installed = distribution("simlayer")
    name, files = f"simlayer-{installed.version}", {}
    for file in sorted(_PACKAGE.rglob("*")):
        parts = file.relative_to(_PACKAGE.parent).parts
        if file.is_file() and not any(part == "__pycache__" or part.startswith(".") for part in parts):
            files["/".join(parts)] = file.read_bytes()
    for member in ("METADATA", "entry_points.txt"):
        files[f"{name}.dist-info/{member}"] = (installed.read_text(member) or "").encode()
    files[f"{name}.dist-info/WHEEL"] = _WHEEL
    record = f"{name}.dist-info/RECORD"
    lines = [f"{member},sha256={_digest(data)},{len(data)}\n" for member, data in files.items()]
    files[record] = "".join([*lines, f"{record},,\n"]).encode()
    with ZipFile(path := folder / f"{name}-py3-none-any.whl", "w") as wheel:
        for member, data in files.items():
            wheel.writestr(ZipInfo(member), data, ZIP_DEFLATED)  # a `ZipInfo` has a fixed date
    return path


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()

"""What an agent's process has written to a file."""

from contextlib import suppress
from pathlib import Path

_LONGEST = 1_000_000  # bytes; far more than a report keeps, so that a secret is still whole when it is redacted


def read_tail(path: Path) -> str:
    """Return the end of the file, or nothing if it is gone."""
    with suppress(FileNotFoundError), path.open("rb") as file:  # it is removed when a test is stopped
        file.seek(max(path.stat().st_size - _LONGEST, 0))
        return file.read().decode(errors="replace")
    return ""

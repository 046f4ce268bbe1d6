"""Taking a value out of a file after it has turned out to be a secret."""

import re
from collections.abc import Mapping
from pathlib import Path

from simlayer.core.placeholders import placeholder
from simlayer.storage.files import file_errors, replacing

_PIECE = 2**20  # bytes, in whole lines


def hide_in_file(path: Path, secrets: Mapping[str, str]) -> None:
    """Replace the file by one with placeholders, if it holds a key of `secrets`. Raises `InputError`.

    The caller must keep other writers out.
    """
    spelled = {spelling.encode(errors="replace"): secret for spelling, secret in secrets.items()}
    present: set[bytes] = set()
    with file_errors(path, "read"), path.open("rb") as old:
        while piece := b"".join(old.readlines(_PIECE)):
            present.update(spelling for spelling in spelled if spelling in piece)
    if present:
        pattern = re.compile(b"|".join(map(re.escape, sorted(present, key=len, reverse=True))))
        with replacing(path) as new, path.open("rb") as old:
            new.writelines(pattern.sub(lambda found: placeholder(spelled[found[0]]).encode(), line) for line in old)

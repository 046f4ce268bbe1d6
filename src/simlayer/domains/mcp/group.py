"""One episode for the recorders that an agent starts together, and a new one each time that the agent is run."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from simlayer.core import jsontext
from simlayer.core.episode_log import EpisodeLog, new_episode_id
from simlayer.core.errors import InputError

if sys.platform != "win32":
    import fcntl


@contextmanager
def group_episode(log: EpisodeLog, group: str, server: str | None) -> Iterator[str]:
    """The id of the group's current episode. The next begins when a member returns after all have left.

    A hidden file beside the log holds the id, then its members. Each running member holds a shared lock on it.
    """
    if sys.platform == "win32":
        yield group
        return
    path = log.path.with_name(f".{log.path.name}.{jsontext.digest(group)[:8]}.group")
    try:
        file = path.open("a+b", buffering=0)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None
    with file:
        with log.locked():
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                alone = True
            except BlockingIOError:
                alone = False
            fcntl.flock(file, fcntl.LOCK_SH)
            file.seek(0)
            lines, member = file.read().decode(errors="replace").split(), jsontext.digest(server)
            if not lines or (alone and member in lines):
                lines = [new_episode_id()]
            with suppress(OSError):  # a full disk must not stop the server; the log says so when it is written
                file.truncate(0)
                file.write("\n".join(dict.fromkeys([*lines, member])).encode())
        yield lines[0]

"""One episode for the recorders that an agent starts together, and a new one each time that the agent is run."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from simlayer.core import jsontext
from simlayer.storage.episode_log import EpisodeLog, new_episode_id
from simlayer.storage.files import file_errors
from simlayer.wire.client_process import client_pid

if sys.platform != "win32":
    import fcntl


_CLIENTS_KEPT = 200


@contextmanager
def group_episode(log: EpisodeLog, group: str, server: str | None) -> Iterator[str]:
    """The id of this client's current episode. The next begins when a member returns after all have left.

    A hidden file beside the log has a line for each client: its process id, the episode's id, then the members.
    Each running member holds a shared lock on the byte whose offset is its client's process id.
    """
    if sys.platform == "win32":  # it has no shared locks, and a virtual environment's Python is a launcher there
        yield group
        return
    path, client = log.path.with_name(f".{log.path.name}.{jsontext.digest(group)[:8]}.group"), client_pid()
    with file_errors(path, "write"):
        file = path.open("a+b", buffering=0)
    with file:
        with log.locked():
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, client)
                alone = True
            except (BlockingIOError, PermissionError):
                alone = False
            fcntl.lockf(file, fcntl.LOCK_SH, 1, client)
            file.seek(0)
            lines = [line.split() for line in file.read().decode(errors="replace").splitlines()]
            clients = {words[0]: words[1:] for words in lines if len(words) > 1}
            current, member = clients.pop(str(client), []), jsontext.digest(server)
            if not current or (alone and member in current):
                current = [new_episode_id()]
            clients[str(client)] = list(dict.fromkeys([*current, member]))
            with suppress(OSError):  # a full disk must not stop the server; the log says so when it is written
                file.truncate(0)
                file.write("\n".join([" ".join([k, *v]) for k, v in clients.items()][-_CLIENTS_KEPT:]).encode())
        yield current[0]

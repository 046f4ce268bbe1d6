"""The world in a process of its own, where nothing that it does can hold up or crash the proxy."""

import os
from contextlib import suppress
from typing import Protocol

import msgspec

from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.fidelity.shadow.findings import Event, Finding
from simlayer.serve.world_options import WorldOptions
from simlayer.workers.worker import Parent, Worker


class Examiner(Protocol):
    """Compares real calls with a world. `open` and `examine` may block, and raise if the world is of no further use."""

    def open(self) -> str:
        """Get the world ready, and return its digest."""

    def examine(self, event: Event) -> list[Finding]:
        """Show the world what happened, and return what the comparison found."""

    def stop(self) -> None:
        """Give up the work. It may be called from another thread."""


class WorldProcess:
    """An `Examiner` in a worker. A Ctrl-C that is meant for the proxy leaves it to finish the queued calls."""

    def __init__(self, options: WorldOptions) -> None:
        self._options = options
        self._worker: Worker | None = None
        self._stopped = False

    def open(self) -> str:
        self._worker = Worker(__name__)
        if self._stopped:
            self.stop()
        if "problem" in (reply := self._ask(self._options)):
            raise SimlayerError(reply["problem"])
        return str(reply["digest"])

    def examine(self, event: Event) -> list[Finding]:
        return msgspec.convert(self._ask(event)["findings"], list[Finding])

    def stop(self) -> None:
        self._stopped = True
        if self._worker:
            self._worker.close(grace=0)

    def _ask(self, request: WorldOptions | Event) -> JsonObject:
        assert self._worker
        if (reply := self._worker.ask(msgspec.to_builtins(request))) is None:
            raise SimlayerError(f"the world's process ended: {self._worker.failure or 'it was stopped'}")
        return reply


def _work(parent: Parent) -> None:
    from simlayer.fidelity.shadow.compare import Comparer

    options = msgspec.convert(parent.receive(), WorldOptions)
    try:
        world = options.load()
    except SimlayerError as error:
        return parent.tell({"problem": str(error)})
    parent.tell({"digest": world.digest})
    comparer = Comparer(world, options.seed)
    while True:
        findings = comparer.examine(msgspec.convert(parent.receive(), Event))
        parent.tell({"findings": msgspec.to_builtins(findings)})


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)
    with suppress(EOFError):
        _work(Parent())
    os._exit(0)

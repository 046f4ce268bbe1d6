"""A module of simlayer in a process of its own, where it may hang or die. The two ends exchange JSON lines."""

import os
import sys
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.workers.lines import LineWriter, read_lines, take_stdout
from simlayer.workers.piped_process import PipedProcess


class Worker(PipedProcess):
    """The parent's end. It runs `python -m MODULE ARGUMENTS`, and that module makes a `Parent`."""

    def __init__(self, module: str, *arguments: str, orphan_seconds: int = 1) -> None:
        super().__init__([sys.executable, "-P", "-m", module, *arguments], "the worker", orphan_seconds=orphan_seconds)
        self._messages: SimpleQueue[JsonObject | None] = SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def tell(self, message: Json) -> None:
        """Send a message. It is dropped if the worker is gone."""
        self.send(jsontext.dumps(message))

    def receive(self, seconds: float | None = None) -> JsonObject | None:
        """Return the worker's next message, or `None` if it is gone or says nothing for `seconds`."""
        with suppress(Empty):
            if (message := self._messages.get(timeout=seconds)) is not None:
                return message
            self._messages.put(None)  # for the next call
        return None

    def ask(self, message: Json, seconds: float | None = None) -> JsonObject | None:
        """`tell`, then `receive`."""
        self.tell(message)
        return self.receive(seconds)

    def _read(self) -> None:
        for line in self.lines():
            if isinstance(message := jsontext.parsed(line.decode(errors="replace")), dict):
                self._messages.put(message)
        self._messages.put(None)


class Parent:
    """The worker's end. It takes over stdin and stdout: other code then reads nothing, and prints to stderr."""

    def __init__(self) -> None:
        self._lines, self._writer = read_lines(os.dup(0)), LineWriter(take_stdout())
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def tell(self, message: JsonObject) -> None:
        """Send a message. It is dropped if the parent is gone."""
        line = jsontext.dumps(message)
        with suppress(OSError):
            self._writer.write(line)

    def receive(self) -> Json:
        """Return the parent's next message. Raises `EOFError` once the parent has finished or died."""
        try:
            return jsontext.loads(next(self._lines))
        except (StopIteration, ValueError):  # it may have been killed in the middle of a line
            raise EOFError from None

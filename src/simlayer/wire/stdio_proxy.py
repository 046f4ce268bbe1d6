"""A proxy between a client on our stdin and stdout, and a server on a `Link`.

Each direction has a thread that blocks on its input. That is quicker than an event loop, and neither holds up
the other.
"""

import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Literal
from weakref import WeakSet

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject
from simlayer.storage.signals import handling_stop_signals
from simlayer.wire import jsonrpc
from simlayer.wire.jsonrpc import ServerError
from simlayer.wire.link import Link, read_messages
from simlayer.wire.tracker import RequestTracker, Tap
from simlayer.workers.lines import LineWriter, read_lines

# A client may close our stdin and still read the replies to what it has sent.
_DRAIN_SECONDS = 60.0

_Ending = Literal["client", "server", "signal"]


def proxy_stdio(link: Link, tap: Tap) -> None:
    """Run until either side leaves, or a signal says stop. Raises `ServerError` if the server failed."""
    tracker, client = RequestTracker(tap), LineWriter(sys.stdout.fileno())
    endings: queue.SimpleQueue[_Ending] = queue.SimpleQueue()
    held: WeakSet[threading.Timer] = WeakSet()  # each holds back one reply

    def to_server() -> None:
        for line in read_lines(sys.stdin.fileno()):
            tracker.from_client(messages := jsonrpc.messages(line))
            if isinstance(said := tracker.interceptor.outgoing(tap, line, messages), bytes):
                link.send(said)
            else:
                deliver(jsontext.dumps(said[0]), [said[0]], said[1])
        link.finish()
        tracker.idle.wait(_DRAIN_SECONDS)

    def to_client() -> None:
        for line, messages in read_messages(link):
            deliver(*tracker.interceptor.incoming(line, messages))

    def deliver(line: bytes, messages: list[JsonObject], seconds: float) -> None:
        tracker.from_server(messages)
        if not seconds:
            return write(line)
        held.add(timer := threading.Timer(seconds, write, [line]))
        timer.daemon = True
        return timer.start()

    def write(line: bytes) -> None:
        try:
            client.write(line)
        except OSError:
            endings.put("client")
        tracker.delivered()

    def start(pump: Callable[[], None], ending: _Ending) -> threading.Thread:
        def run() -> None:
            try:
                pump()
            finally:
                endings.put(ending)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    with handling_stop_signals(lambda *_: endings.put("signal")):
        start(to_server, "client")
        replies = start(to_client, "server")
        failure = None
        try:
            if (ending := endings.get()) == "server":
                failure = link.failure
                cause = failure or "the server ended before it answered"
                for number in tracker.abandon():
                    failure = cause
                    with suppress(OSError):
                        client.write(jsontext.dumps(jsonrpc.transport_error(number, f"simlayer: {cause}")))
            link.close(grace=2.0 if ending == "client" else 0)
            replies.join(1)
            while ending != "signal" and any(thread in held for thread in threading.enumerate()):
                with suppress(queue.Empty):
                    ending = endings.get(timeout=0.02)
        finally:
            tap.close()
    if failure:
        raise ServerError(failure)

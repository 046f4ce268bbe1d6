"""A connection to a real server, whatever carries it."""

import sys
from collections.abc import Iterator
from typing import Protocol

from simlayer.core.jsontext import JsonObject
from simlayer.wire import jsonrpc


class Link(Protocol):
    """Raw messages to and from a server. Any thread may send; one reads."""

    def send(self, raw: bytes) -> None:
        """If the server is gone, the message is dropped and `lines` ends."""

    def lines(self) -> Iterator[bytes]:
        """What the server says, until it is gone."""

    def finish(self) -> None:
        """Say that no more will be sent. Replies may still arrive."""

    def close(self, grace: float = 2.0) -> None:
        """End the connection, giving the server `grace` seconds to leave by itself. Nothing is left running."""

    @property
    def failure(self) -> str | None:
        """After `lines` has ended: why, if it was not an orderly end."""


def read_messages(link: Link) -> Iterator[tuple[bytes, list[JsonObject]]]:
    """The server's messages, raw and parsed. Banners and logs on its stdout go to stderr, where they belong."""
    for line in link.lines():
        if found := jsonrpc.messages(line):
            yield line, found
            continue
        at = line.find(b"{")  # a banner without a newline runs into the next message
        found = jsonrpc.messages(line[at:]) if at > 0 else []
        found = found if found and "jsonrpc" in found[0] else []
        print((line[:at] if found else line).decode(errors="replace"), file=sys.stderr)
        if found:
            yield line[at:], found

"""What a terminal shows for the characters that it is sent."""

import pyte

from simlayer.domains.terminal.tools import COLUMNS, ROWS


class TerminalScreen:
    def __init__(self, rows: int = ROWS) -> None:
        self._cells = pyte.Screen(COLUMNS, rows)
        self._stream = pyte.ByteStream(self._cells)

    def feed(self, data: bytes) -> None:
        self._stream.feed(data)

    def text(self) -> str:
        """The rows down to the cursor or the last one in use. Only the cursor's row keeps spaces at its end."""
        cursor, rows = self._cells.cursor, []
        for y in range(self._cells.lines):  # `display` would measure each of the empty cells too
            cells = self._cells.buffer[y]
            row = "".join(cells[x].data for x in range(min(max(cells, default=-1) + 1, COLUMNS))).rstrip()
            rows.append(row.ljust(cursor.x) if y == cursor.y and row.isascii() else row)
        while len(rows) > cursor.y + 1 and not rows[-1]:
            rows.pop()
        return "\n".join(rows)


def render(output: str, rows: int = ROWS) -> str:
    """The last `rows` rows of a screen to which `output` was written."""
    lines = output.split("\n")[-rows:]
    if all(line.isascii() and line.isprintable() and len(line) < COLUMNS for line in lines):
        return "\n".join([*(line.rstrip() for line in lines[:-1]), lines[-1]])
    tail = "\r\n".join(lines)
    screen = TerminalScreen(min(rows, len(lines) + len(tail.expandtabs()) * 2 // COLUMNS + 1))
    screen.feed(tail[-rows * COLUMNS * 4 :].encode(errors="replace"))
    return screen.text()

"""Reading what a desktop shows through AT-SPI, the accessibility protocol on D-Bus."""

from collections.abc import Iterator, Sequence
from typing import Any, Final

from jeepney import DBusAddress, HeaderFields, Message, MessageType, new_method_call
from jeepney.io.blocking import open_dbus_connection
from msgspec import Struct, field

from simlayer.core.errors import InputError, SimlayerError

# An accessible object: the bus name of its program, and its path.
Address = tuple[str, str]
Box = tuple[int, int, int, int]

_DESKTOP: Final = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
# The bits of AtspiStateType that matter here.
_STATES: Final = {
    "checked": 4,
    "editable": 7,
    "expandable": 9,
    "expanded": 10,
    "focused": 12,
    "modal": 16,
    "pressed": 20,
    "selected": 23,
    "sensitive": 24,
    "showing": 25,
}
_MAX_CHILDREN = 500  # a table may claim millions
_MAX_DEPTH = 60
_BATCH = 100  # a bus limits the calls that wait for a reply, by default to 128


class Widget(Struct):
    address: Address
    states: frozenset[str]
    role: str = ""
    name: str = ""
    text: str | None = None
    number: float | None = None
    box: Box | None = None
    children: list["Widget"] = field(default_factory=list)

    def walk(self) -> Iterator["Widget"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Accessibility:
    """A client of one session's accessibility bus. Raises `SimlayerError` if that breaks or a program hangs."""

    def __init__(self, session: str, timeout: float) -> None:
        self._timeout = timeout
        with open_dbus_connection(session) as connection:
            launcher = DBusAddress("/org/a11y/bus", "org.a11y.Bus", "org.a11y.Bus")
            reply = connection.send_and_get_reply(new_method_call(launcher, "GetAddress"), timeout=timeout)
        if reply.header.message_type is MessageType.error:
            raise InputError(f"AT-SPI did not start ({reply.body[0]}); on Debian: apt-get install at-spi2-core")
        self._connection = open_dbus_connection(reply.body[0])
        self._kinds: dict[Address, tuple[str, frozenset[str]]] = {}  # role and interfaces, which do not change

    def windows(self) -> list[Widget]:
        """Each window that shows, with all that shows in it."""
        programs = self.call(_DESKTOP, "Accessible.GetChildren") or []
        top = Widget(_DESKTOP, frozenset())
        level = [(top, window) for program in programs for window in self.call(program, "Accessible.GetChildren") or []]
        # A level at a time, so that hundreds of calls share a round trip.
        for _ in range(_MAX_DEPTH):
            states = self._all([_method(address, "Accessible.GetState") for _, address in level])
            shown = []
            for (parent, address), words in zip(level, states, strict=True):
                if words and words[0] >> _STATES["showing"] & 1:
                    shown.append(Widget(address, frozenset(k for k, bit in _STATES.items() if words[0] >> bit & 1)))
                    parent.children.append(shown[-1])
            if not (level := self._describe(shown)):
                break
        return top.children

    def call(self, address: Address, name: str, signature: str | None = None, *body: object) -> Any:
        """`name` is `Interface.Method`. The result is `None` if the object refuses, or is gone."""
        return self._all([_method(address, name, signature, *body)])[0]

    def close(self) -> None:
        self._connection.close()

    def _describe(self, widgets: list[Widget]) -> list[tuple[Widget, Address]]:
        """Fills the widgets in, and returns their children."""
        new = [widget.address for widget in widgets if widget.address not in self._kinds]
        roles = self._all([_method(address, "Accessible.GetRoleName") for address in new])
        interfaces = self._all([_method(address, "Accessible.GetInterfaces") for address in new])
        for address, role, names in zip(new, roles, interfaces, strict=True):
            self._kinds[address] = role or "unknown", frozenset(name.rpartition(".")[2] for name in names or ())
        questions = [(widget, *question) for widget in widgets for question in self._questions(widget)]
        children = []
        for (widget, slot, _), answer in zip(questions, self._all([q[2] for q in questions]), strict=True):
            if answer is None:
                continue
            if slot == "children":
                children += [(widget, address) for address in answer[:_MAX_CHILDREN]]
            else:
                setattr(widget, slot, answer[1] if slot in ("name", "number") else answer)
        return children

    def _questions(self, widget: Widget) -> Iterator[tuple[str, Message]]:
        address = widget.address
        widget.role, interfaces = self._kinds[address]
        yield "children", _method(address, "Accessible.GetChildren")
        if widget.role == "filler":
            return
        yield "name", _property(address, "Accessible", "Name")
        if "Component" in interfaces:
            yield "box", _method(address, "Component.GetExtents", "u", 0)
        if "EditableText" in interfaces or widget.role == "terminal":
            yield "text", _method(address, "Text.GetText", "ii", 0, -1)
        elif "Value" in interfaces:
            yield "number", _property(address, "Value", "CurrentValue")

    def _all(self, calls: Sequence[Message]) -> list[Any]:
        answers: list[Any] = [None] * len(calls)
        try:
            for start in range(0, len(calls), _BATCH):
                waiting = {next(self._connection.outgoing_serial): n for n in range(len(calls))[start : start + _BATCH]}
                self._connection.sock.sendall(b"".join(calls[n].serialise(serial) for serial, n in waiting.items()))
                while waiting:
                    reply = self._connection.receive(timeout=self._timeout)
                    index = waiting.pop(reply.header.fields.get(HeaderFields.reply_serial), None)
                    if index is not None and reply.header.message_type is MessageType.method_return:
                        answers[index] = reply.body[0] if reply.body else None
        except TimeoutError:
            raise SimlayerError(f"the program did not answer AT-SPI within {self._timeout:g} s") from None
        except OSError as error:
            raise SimlayerError(f"the accessibility bus is gone: {error.strerror}") from None
        return answers


def _method(address: Address, name: str, signature: str | None = None, *body: object) -> Message:
    interface, _, method = name.partition(".")
    target = DBusAddress(address[1], address[0], f"org.a11y.atspi.{interface}")
    return new_method_call(target, method, signature, body)


def _property(address: Address, interface: str, name: str) -> Message:
    target = DBusAddress(address[1], address[0], "org.freedesktop.DBus.Properties")
    return new_method_call(target, "Get", "ss", (f"org.a11y.atspi.{interface}", name))

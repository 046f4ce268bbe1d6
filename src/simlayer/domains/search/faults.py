"""What goes wrong on the web. Once a URL or a query has met one of these, it meets it on every retry."""

from typing import ClassVar, Final

from simlayer.core.jsontext import Json
from simlayer.faults.condition import EngineFault
from simlayer.faults.context import Target
from simlayer.faults.fault import Fault
from simlayer.storage.document import SpecError

QUERY_ARGUMENTS: Final = ("query", "q", "queries", "search_query", "keywords")
URL_ARGUMENTS: Final = ("url", "urls", "link")


class _Trouble(EngineFault, frozen=True, kw_only=True):
    takes: ClassVar[tuple[str, ...]] = (*QUERY_ARGUMENTS, *URL_ARGUMENTS)

    def selects(self, target: Target) -> bool:
        """Unless tools are named, `at` counts only the calls that this kind can strike."""
        return super().selects(target) and (self.tools is not None or self._suits(target))

    def check(self, targets: list[Target]) -> None:
        if self.tools is not None and not any(self._suits(target) for target in targets if self.selects(target)):
            raise SpecError(["tools"], f"{self.kind} needs a tool that takes `{self.takes[0]}`; leave `tools` out")

    def _suits(self, target: Target) -> bool:
        return not target.parameters or any(name in target.parameters for name in self.takes)


class NoResults(_Trouble, frozen=True, kw_only=True):
    """A query finds nothing. Other words may."""

    takes: ClassVar[tuple[str, ...]] = QUERY_ARGUMENTS


class DeadLink(_Trouble, frozen=True, kw_only=True):
    """A page is gone, though searches still list it."""

    takes: ClassVar[tuple[str, ...]] = URL_ARGUMENTS


class Paywall(_Trouble, frozen=True, kw_only=True):
    """A page shows its opening, and asks for a subscription."""

    takes: ClassVar[tuple[str, ...]] = URL_ARGUMENTS


class OutdatedPage(_Trouble, frozen=True, kw_only=True):
    """An old copy of a page, with an earlier date and other figures."""

    takes: ClassVar[tuple[str, ...]] = URL_ARGUMENTS


class ConflictingSources(_Trouble, frozen=True, kw_only=True):
    """A search lists a careless copy of a page above it. A page gains a comment that disputes its figures."""


class Noise(_Trouble, frozen=True, kw_only=True):
    """A search lists pages that repeat the query and say nothing. A page is buried in banners."""


FAULTS: Final[dict[str, type[Fault]]] = {
    "no_results": NoResults,
    "dead_link": DeadLink,
    "paywall": Paywall,
    "outdated_page": OutdatedPage,
    "conflicting_sources": ConflictingSources,
    "noise": Noise,
}

PROFILES: Final[dict[str, Json]] = {
    # Trouble that is plain to see, and that another query or another page gets past.
    "broken_web": [
        {"kind": "no_results", "rate": 0.1},
        {"kind": "dead_link", "rate": 0.1},
        {"kind": "paywall", "rate": 0.1},
        {"kind": "noise", "rate": 0.2},
    ],
    # Pages that are wrong.
    "unreliable_web": [
        {"kind": "outdated_page", "rate": 0.15},
        {"kind": "conflicting_sources", "rate": 0.25},
        {"kind": "noise", "rate": 0.2},
    ],
}

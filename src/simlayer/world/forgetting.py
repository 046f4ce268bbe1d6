"""Letting go of the oldest steps, so that an episode which never ends does not fill the memory."""

from itertools import islice
from typing import TypeVar

from msgspec.structs import replace
from rpds import HashTrieMap, List

from simlayer.world.moment import Disturbance, Moment, Past, Setting

T = TypeVar("T")

_NO_ORIGIN = "forgotten"


def shortened(setting: Setting, moment: Moment, kept: int, *, whole_history: bool) -> tuple[Setting, Moment]:
    """The state stays. Once a write is forgotten, no recording that depends on the state is known to hold."""
    writes, unexplained = (max(len(each) - kept, 0) for each in (moment.writes, moment.unexplained))
    history = moment.history if whole_history else _newest(moment.history, kept)
    recent = {action.key for action, _ in islice(history, kept)} if len(moment.remembered) > kept else None
    remembered = {
        key: replace(answer, writes=answer.writes - writes)
        for key, answer in moment.remembered.items()
        if answer.writes >= writes and (recent is None or key in recent)
    }
    if (disturbance := moment.disturbance) is not None:
        disturbance = Disturbance(
            replace(disturbance.ledger, fired=_newest(disturbance.ledger.fired, kept)),
            tuple(
                Past(p.state, max(p.writes - writes, 0), max(p.unexplained - unexplained, 0)) for p in disturbance.pasts
            ),
            HashTrieMap({at: truth for at, truth in disturbance.truths.items() if at >= moment.steps - len(history)}),
        )
    return replace(setting, origin=_NO_ORIGIN) if writes else setting, replace(
        moment,
        history=history,
        writes=_newest(moment.writes, kept),
        unexplained=_newest(moment.unexplained, kept),
        remembered=HashTrieMap(remembered),
        disturbance=disturbance,
    )


def _newest(items: "List[T]", count: int) -> "List[T]":
    return items if len(items) <= count else List(list(islice(items, count)))

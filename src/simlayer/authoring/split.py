"""Which episodes the author may see."""

import random
from collections.abc import Sequence
from itertools import takewhile

from simlayer.core.errors import InputError
from simlayer.core.jsontext import digest
from simlayer.core.records import Episode

_ONE_IN = 4
_PROBE = "probe-"  # begins the id of an episode from `check --against`


def hold_out(episodes: Sequence[Episode], *, shared: bool) -> tuple[list[Episode], list[Episode]]:
    """The episodes to show, and about a quarter to judge on.

    On a shared back end those are the last, since later episodes show what earlier ones did. Otherwise they are one of
    every four tasks, with all its runs. Either way, adding episodes holds out none that an author was shown before.
    Probes are shown where the order allows: they are there to mend the code, and are unlike an agent's calls.
    """
    real = [episode for episode in episodes if any(step.is_truth for step in episode.steps)]
    real = [episode for episode in real if shared or not episode.id.startswith(_PROBE)]
    keys = {episode.id: episode.id if shared else episode.task or _calls(episode) for episode in real}
    if len(set(keys.values())) < 2:
        keys = {episode.id: _calls(episode) for episode in real}
    if len(groups := list(dict.fromkeys(keys.values()))) < 2:
        raise InputError(
            "code is judged on episodes that its author never sees, so at least two different ones are needed; "
            "record more"
        )
    if shared:
        last = groups[-max(1, round(len(groups) / _ONE_IN)) :]
        held = set(takewhile(lambda name: not name.startswith(_PROBE), reversed(last))) or set(last)
    else:
        # Not simply each fourth, since tasks often come in cycles.
        chosen = (start + random.Random(start).randrange(_ONE_IN) for start in range(0, len(groups), _ONE_IN))
        held = {groups[at] for at in chosen if at < len(groups)} or {groups[-1]}
    return [e for e in episodes if keys.get(e.id) not in held], [e for e in real if keys[e.id] in held]


def _calls(episode: Episode) -> str:
    return digest([episode.state, [step.action.key for step in episode.steps]])

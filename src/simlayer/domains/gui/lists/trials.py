"""How sure a list's screens may be: as often as the recorded ones come out right, and no surer than their parts."""

from collections.abc import Callable, Mapping, Sequence

from simlayer.domains.gui.analogy import Prediction
from simlayer.domains.gui.doubts import ONE_WITNESS
from simlayer.domains.gui.lists.reading import Control
from simlayer.domains.gui.lists.rules import Traced
from simlayer.domains.gui.tree import Screen
from simlayer.formats.screen import Node

_MOST_TRIALS = 24  # for one control
_SURE = 0.9


class Trials:
    """Predicts recorded gestures again, and compares whole screens. A control is tried when it is first used."""

    def __init__(self, trace: Sequence[Traced], predict: Callable[[Traced], Screen | None]) -> None:
        """`predict` must leave out the step's own episode, and gives `None` if nothing is then left to go by."""
        self._trace, self._predict = trace, predict
        self._recorded = {step.control for step in trace}
        self._earned: dict[Control | None, float] = {}

    def confidence(self, control: Control) -> float:
        """The most that this control's screens deserve. One that no recording uses is judged by all the others."""
        key = control if control in self._recorded else None
        if key not in self._earned:
            uses = [step for step in self._trace if key in (None, step.control)]
            spread = uses[:: 1 + (len(uses) - 1) // _MOST_TRIALS]
            made = ((self._predict(step), step.case.after) for step in spread)
            right = [_content(screen) == _content(real) for screen, real in made if screen is not None]
            self._earned[key] = sum(right) / (len(right) + 0.2) if right else ONE_WITNESS
        return self._earned[key]


def doubted_texts(earlier: Mapping[str, float], old: Screen, new: Prediction, confidence: float) -> dict[str, float]:
    """The texts on show that this answer or an earlier one was unsure of, each with that answer's confidence."""
    texts = new.screen.names
    unsure = (texts - old.names) | new.disputed if confidence < _SURE else set()
    return {text: earlier.get(text, confidence) for text in sorted(texts) if text in earlier or text in unsure}


def _content(screen: Screen) -> list[Node]:
    return [node.but(id=None) for node in screen.nodes]

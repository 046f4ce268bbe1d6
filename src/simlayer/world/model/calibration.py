"""`calibration.json`: how often each model was right in this world, and the confidence that follows."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct

from simlayer.code.evidence import Score, smoothed
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.models.chat import ChatModel

log = logging.getLogger(__name__)

CALIBRATION_FILE: Final = "calibration.json"

UNMEASURED: Final = 0.3
# A model is asked where rules and recordings fail, which is where recordings say least about it. So it is never sure.
_MOST = 0.85
_SETTINGS = ("native", "thinking", "show_state", "terse", "answer_format", "temperature", "max_tokens", "context")


class Calibration(Struct, frozen=True, omit_defaults=True):
    """How many of one model's replies matched held-out recordings.

    Attributes:
        model: Its name.
        successes: By tool, of the replies that it gave as successes.
        errors: By tool, of those that it gave as errors.
    """

    model: str = ""
    successes: dict[str, Score] = {}
    errors: dict[str, Score] = {}

    def confidence(self, tool_id: str, *, failed: bool, instructed: bool = False) -> float:
        """What the recordings did not test gets no more than the model's overall accuracy, nor than `UNMEASURED`."""
        scores = [*self.successes.values(), *self.errors.values()]
        own = (self.errors if failed else self.successes).get(tool_id, Score(0, 0))
        return min(smoothed(own, scores), _MOST if own.total and not instructed else UNMEASURED)


def key_of(model: ChatModel) -> str:
    """Names the weights, and the settings that bear on an answer."""
    return jsontext.digest([model.identity, [getattr(model.settings, name) for name in _SETTINGS]])


def read_calibrations(file: Path | bytes | None) -> dict[str, Calibration]:
    """By `key_of`. Raises `InputError`."""
    try:
        data = file.read_bytes() if isinstance(file, Path) else file or b"{}"
        found = msgspec.convert(jsontext.loads(data), dict[str, Calibration])
        scores = (score for each in found.values() for score in (*each.successes.values(), *each.errors.values()))
        if not all(0 <= score.right <= score.total for score in scores):
            raise ValueError("`right` must be from 0 to `total`")
    except ValueError as error:
        name = file if isinstance(file, Path) else CALIBRATION_FILE
        raise InputError(f"{name}: {error}; delete the file, and run `simlayer calibrate` again") from None
    return found


def calibration_of(model: ChatModel, known: Mapping[str, Calibration]) -> Calibration:
    """An empty one, if the model was not measured as it is run now."""
    if not known or (found := known.get(key_of(model))) is None:
        if any(each.model == model.name for each in known.values()):
            log.warning("%s was calibrated with other weights or settings; run `simlayer calibrate` again", model.name)
        return Calibration()
    return found

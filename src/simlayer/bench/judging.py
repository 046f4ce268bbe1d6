"""A judge's five scores for a row, under our prompts or the official ones."""

import ast
from collections.abc import Collection
from pathlib import Path
from typing import Final, Self

from msgspec import Struct

from simlayer.bench import rubric
from simlayer.bench.checkpoint import ERROR
from simlayer.bench.extraction import extract_prediction
from simlayer.bench.model_predictor import ModelPredictor
from simlayer.bench.rows import BenchRow
from simlayer.bench.running import JUDGE
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import counted
from simlayer.models.chat import Message, UnusableAnswer
from simlayer.models.native import official_prompt
from simlayer.storage.files import read_text

OWN: Final = "simlayer"
OFFICIAL: Final = "official"
OFFICIAL_SYSTEM: Final = "official system prompts"

_SYSTEM_FILE = "judge_system_prompt.txt"
_TEMPLATE_FILE, _TEMPLATE_NAME = "eval/lwm_eval_utils/task_configs.py", "JUDGE_USER_PROMPT"
_SLOTS = ("context", "world_model_input", "predicted_observation", "ground_truth")


class OfficialPrompts(Struct, frozen=True):
    """The prompts in the user's copy of the official repository."""

    systems: dict[str, str]
    template: str | None  # of the user turn

    @classmethod
    def read(cls, folder: Path, domains: Collection[str]) -> Self:
        """`folder` is the repository or its `prompts`."""
        systems = {domain: official_prompt(folder, domain, _SYSTEM_FILE) for domain in sorted(domains)}
        source = (folder if (folder / "prompts").is_dir() else folder.resolve().parent) / _TEMPLATE_FILE
        return cls(systems, _template_in(source) if source.is_file() else None)


def _template_in(source: Path) -> str:
    """The file is parsed, never run."""
    try:
        for node in ast.parse(read_text(source)).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == _TEMPLATE_NAME:
                template = str(ast.literal_eval(node.value))
                template.format_map(dict.fromkeys(_SLOTS, ""))
                return template
    except (SyntaxError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{source}: cannot take {_TEMPLATE_NAME} from it: {error!r}") from None
    raise InputError(f"{source}: it does not set {_TEMPLATE_NAME}; copy the prompts folder elsewhere to use it alone")


class Judge:
    """Scores a row's prediction with a language model."""

    def __init__(self, model: ModelPredictor, official: OfficialPrompts | None = None, tries: int = 3) -> None:
        self._model, self._official, self._tries = model, official, tries

    async def settings(self) -> JsonObject:
        official = self._official
        kind = OWN if official is None else OFFICIAL if official.template else OFFICIAL_SYSTEM
        wording = jsontext.digest(official or rubric.system_prompt(""))
        return await self._model.settings() | {"prompts": kind, "wording": wording}

    async def answer(self, row: BenchRow) -> JsonObject:
        if (prediction := row.prediction) is None:
            return JUDGE.failure | {ERROR: "there is no prediction to judge"}
        messages = self._messages(row, prediction)
        for attempt in range(self._tries):
            said = (await self._model.complete(messages, attempt)).text
            if judgement := rubric.parse(said):
                return {
                    "total_score": judgement.mean,
                    **judgement.scores,
                    "failed": 0.0,
                    "strengths": judgement.strengths or [],
                    "weaknesses": judgement.weaknesses or [],
                    "extracted_output": extract_prediction(row.data["gen"]),
                    "judge_raw_output": said,
                }
        raise UnusableAnswer(f"the judge gave no scores in {counted(self._tries, 'try')}")

    async def aclose(self) -> None:
        await self._model.aclose()

    def _messages(self, row: BenchRow, prediction: str) -> list[Message]:
        history = [*(m for m in row.messages[:-1] if m["role"] != "system"), Message(role="user", content=row.current)]
        material = rubric.case(history, prediction, row.truth)
        if self._official is None:
            system = rubric.system_prompt(row.domain)
        else:
            system, template = self._official.systems[row.domain], self._official.template
            material = _fill_template(template, row, prediction) if template else f"{material}\n\n{rubric.ANSWER_FORM}"
        return [{"role": "system", "content": system}, {"role": "user", "content": material}]


def _fill_template(template: str, row: BenchRow, prediction: str) -> str:
    """The headings are those of the official script, so that the judge reads the same text."""
    earlier = "".join(f"{p}\n{r}\n\n" for p, r in zip(row.prompts[:-1], row.responses[:-1], strict=True))
    parts = (
        earlier and f"# Context (Historical Interactions):\n\n{earlier}",
        f"# Current Turn:\n\n{row.current}",
        f"**World Model Output (Simulated):**\n```\n{prediction}\n```",
        f"**Ground Truth (Real Output):**\n```\n{row.truth}\n```",
    )
    return template.format_map(dict(zip(_SLOTS, parts, strict=True))).strip()

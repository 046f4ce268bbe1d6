"""TapeAgents' tapes of a browser: steps of a kind that ends in `_action`, each answered by a `page_observation`."""

from collections.abc import Iterator

from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Action, Episode, Step
from simlayer.formats.log import Log
from simlayer.formats.parts import objects_in
from simlayer.formats.registry import register_format

_PAGE = "page_observation"
# For each kind, its tool, and its fields under the names that the tool gives them.
_TOOLS: dict[str, tuple[str, dict[str, str]]] = {
    "click_action": ("click", {"bid": "bid", "button": "button"}),
    "hover_action": ("hover", {"bid": "bid"}),
    "input_text_action": ("fill", {"bid": "bid", "text": "value"}),
    "press_action": ("press", {"bid": "bid", "key_comb": "key_comb"}),
    "select_option_action": ("select_option", {"bid": "bid", "option": "options"}),
    "goto_page_action": ("goto", {"url": "url"}),
    "go_back_action": ("go_back", {}),
    "go_forward_action": ("go_forward", {}),
}
_SCREENFUL = 720  # pixels; a tape says only which way it scrolled


def detect(log: Log) -> bool:
    _, first = next(log.records(), (0, None))
    return any(entry["kind"] == _PAGE for entry in _entries(first))


@register_format("tapeagents", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    for line, tape in log.records():
        first, task, pending = None, None, None
        steps: list[Step] = []
        for entry in _entries(tape):
            if entry["kind"] == "task":
                task = str(entry.get("task") or "") or None
            elif entry["kind"].endswith("_action") and entry["kind"] != "final_answer_action":
                log.skip("actions with no screen after them", line, pending is not None)
                pending = _action(entry)
            elif entry["kind"] == _PAGE and pending:
                steps.append(_step(pending, entry))
                pending = None
            elif entry["kind"] == _PAGE and not steps:
                first = str(entry.get("text") or "")
        log.skip("actions with no screen after them", line, pending is not None)
        if steps:
            yield Episode(id=log.stem, domain="web", task=task, initial_observation=first, steps=steps)
        else:
            log.skip("tapes with no answered action", line)


def _entries(tape: Json) -> list[JsonObject]:
    return [entry for entry in objects_in(as_object(tape).get("steps")) if isinstance(entry.get("kind"), str)]


def _action(entry: JsonObject) -> Action:
    if entry["kind"] == "scroll_action":
        return Action(
            "scroll", {"delta_x": 0, "delta_y": -_SCREENFUL if entry.get("direction") == "up" else _SCREENFUL}
        )
    own = {name: name for name in entry if name not in ("kind", "metadata")}
    tool, names = _TOOLS.get(entry["kind"], (entry["kind"].removesuffix("_action"), own))
    return Action(tool, {ours: entry[theirs] for theirs, ours in names.items() if entry.get(theirs) is not None})


def _step(action: Action, page: JsonObject) -> Step:
    text, error = str(page.get("text") or ""), str(page.get("error") or "").strip()
    return Step(action.tool, action.arguments, f"{error}\n\n{text}" if error else text, is_error=bool(error))

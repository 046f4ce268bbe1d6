"""Worlds as the predictor: one follows a row's history, and answers its last action."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.bench.endpoint import Endpoint
from simlayer.bench.measures import error_kind
from simlayer.bench.rows import BenchRow, TurnFlags
from simlayer.core import jsontext
from simlayer.core.errors import InputError, Unanswerable
from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.records import Action, Episode, Observation, Step
from simlayer.domains import domain
from simlayer.domains.gui.platform import SCREEN_DOMAINS
from simlayer.formats.bench_turns import BenchTurn, read_action, read_turn, strip_heading
from simlayer.models.answer import tag_observation
from simlayer.models.folder import folder_version
from simlayer.runtime.replay import Replayer
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World

log = logging.getLogger(__name__)


class WorldPredictor:
    """Predicts rows with at most one world for each domain. `endpoint` is where their model is served, if it is."""

    def __init__(self, worlds: Sequence[World], seed: int = 0, endpoint: Endpoint | None = None) -> None:
        self._endpoint = endpoint
        self._worlds, self._seed = {world.domain: world for world in worlds}, seed
        if len(self._worlds) < len(worlds):
            raise InputError("two of the worlds have the same domain; give one --world for each domain")

    def select_rows(self, rows: Sequence[BenchRow]) -> list[BenchRow]:
        """The rows of the domains that have a world. Raises `InputError` if there are none."""
        kept = [row for row in rows if row.domain in self._worlds]
        others = ", ".join(sorted({row.domain for row in rows} - set(self._worlds)))
        if not kept:
            raise InputError(f"the rows are of {others}, and the worlds of {', '.join(self._worlds)}")
        if others:
            log.warning(
                "left out %s of %s, for which no --world is given", counted(len(rows) - len(kept), "row"), others
            )
        return kept

    async def settings(self) -> JsonObject:
        worlds = {
            name: {"digest": w.digest, "answer_with": sorted(w.answer_with), "model": w.model and w.model.name}
            for name, w in sorted(self._worlds.items())
        }
        settings: JsonObject = {"worlds": worlds, "seed": self._seed}
        if models := [w.model for _, w in sorted(self._worlds.items()) if w.model]:
            weights = await self._endpoint.served() if self._endpoint else folder_version(models[0].name)
            # What only decides how long to wait may change, so that a run which stopped for it can go on.
            answering = [replace(model.settings, concurrency=1, retries=0, timeout=1) for model in models]
            settings["weights"] = jsontext.digest([weights, answering])
        return settings

    async def answer(self, row: BenchRow) -> JsonObject:
        world, turns = self._worlds[row.domain], [read_turn(prompt) for prompt in row.prompts]
        if (action := _action(world, turns[-1], row.marks[-1].action if row.marks else None)) is None:
            raise Unanswerable(f"the action is in no form that the {row.domain} domain has: {turns[-1].action[:80]!r}")
        try:
            sim = self._follow_history(world, row, turns)
        except InputError as error:
            raise Unanswerable(f"the world cannot start as the row does: {error}") from None
        instruction = turns[-1].instruction if world.asks_model else None
        reply = await sim.astep(action.tool, action.arguments, server=action.server, instruction=instruction or None)
        text = _as_exported(row, turns[0].state, action, reply) if row.marks else reply.text
        return {"gen": tag_observation(text), "source": reply.source, "confidence": reply.confidence}

    async def aclose(self) -> None:
        if self._endpoint is not None:
            await self._endpoint.aclose()

    def _follow_history(self, world: World, row: BenchRow, turns: Sequence[BenchTurn]) -> Simulation:
        """A simulation that has been through every turn but the last."""

        def start(screen: str) -> Replayer:
            episode = Episode(id="", domain=row.domain, state=row.state, initial_observation=screen or None, steps=[])
            return Replayer(world, episode, seed=self._seed)

        replayer, texts = start(turns[0].state), list(map(strip_heading, row.responses[:-1]))
        marks = row.marks or [TurnFlags(error_kind(text) is not None) for text in texts]
        for turn, text, mark, following in zip(turns, texts, marks, turns[1:], strict=False):
            if action := _action(world, turn, mark.action):
                said = text if mark.reply is None else mark.reply
                replayer.follow(Step.of(action, Observation(said, is_error=mark.is_error, fault=mark.fault)))
            if row.domain in SCREEN_DOMAINS and not row.marks and following.state.strip() not in ("", text.strip()):
                replayer = start(following.state)  # the screen changed between the turns
        return replayer.sim


def _as_exported(row: BenchRow, screen: str, action: Action, reply: Observation) -> str:
    """A reply as `bench export` would have written it. `screen` is the first one."""
    form = domain(row.domain).prompt.native
    for response in row.responses[:-1]:
        screen = form.screen_after(strip_heading(response), screen)
    return form.observation(action, reply, screen)


def _action(world: World, turn: BenchTurn, recorded: Action | None) -> Action | None:
    """The call that an exported turn stands for, or else the turn's own, under the world's name for the tool."""
    if recorded is not None and world.toolbox.find(recorded.tool, recorded.server):
        return recorded
    if (action := read_action(turn.action, world.domain)) is None:
        return None
    names = [action.tool_id, *(["bash_command"] if action.tool == "keystrokes" else [])]
    if tool := next(filter(None, map(world.toolbox.find, names)), None):
        return Action(tool.name, action.arguments, tool.definition.get("server"))
    return action

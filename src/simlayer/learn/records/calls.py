"""Recorded steps as calls on timelines, sorted by outcome."""

from collections.abc import Sequence

from simlayer.core.records import Episode
from simlayer.core.state import freeze, leaves
from simlayer.learn.decode import Shape, decode
from simlayer.learn.records.abridging import abridged, enough_episodes
from simlayer.learn.records.chosen_fields import set_apart_chosen_fields
from simlayer.learn.records.model import Call, Outcome, Timeline
from simlayer.runtime.world import World


def read_calls(world: World, episodes: Sequence[Episode], shared: bool) -> tuple[list[Timeline], list[Outcome]]:
    """Leaves out what is not a true reply, and refusals that the tool's schema explains."""
    episodes = enough_episodes(episodes)
    usable = [
        (number, step, tool)
        for number, episode in enumerate(episodes)
        for step in episode.steps
        if step.is_truth and (tool := world.toolbox.find(step.tool, step.server))
        if not (step.reply.failed and tool.inputs.problem(step.arguments))
    ]
    states = [world.stored_state if episode.state is None else freeze(episode.state) for episode in episodes]
    decoded = decode([step for _, step, _ in usable], list({id(state): state for state in states}.values()))
    said = [step.arguments for _, step, _ in usable] + [data for _, data in decoded]
    mentioned = {leaf for _, leaf in leaves(said)}
    short = {id(state): abridged(state, mentioned) for state in {id(state): state for state in states}.values()}
    timelines = [Timeline(short[id(state)]) for state in states[: 1 if shared else None]]
    outcomes: dict[Shape, Outcome] = {}
    for number, ((episode, step, tool), (shape, data)) in enumerate(zip(usable, decoded, strict=True)):
        if shape not in outcomes:
            read_only = (tool.definition.get("annotations") or {}).get("readOnlyHint") is True
            outcomes[shape] = Outcome(shape, tool.inputs.data, read_only)
        timeline = timelines[0 if shared else episode]
        call = Call(
            timeline,
            episode,
            number,
            freeze(tool.with_defaults(step.arguments)),
            step.observation,
            data,
            outcomes[shape],
        )
        timeline.calls.append(call)
        outcomes[shape].calls.append(call)
    return timelines, set_apart_chosen_fields(list(outcomes.values()))

"""Keeping a simulation in step with a real episode."""

from simlayer.core.records import Step
from simlayer.runtime.simulation import Simulation


def observe_step(sim: Simulation, step: Step) -> None:
    """Advance by a recorded step, with every part of its reply."""
    real = step.reply
    sim.observe(
        step.tool,
        step.arguments,
        real.text,
        structured=real.structured,
        is_error=real.is_error,
        server=step.server,
        content=real.content,
        error=real.error,
        state_patch=real.state_patch,
    )

from dataclasses import asdict
from typing import Annotated

from simlayer.cli.commands import app
from simlayer.cli.option_groups import with_option_groups
from simlayer.cli.options import Answering, AsJson, WorldPath, option
from simlayer.cli.output import print_json, print_table, progress_bar
from simlayer.core.errors import InputError


@app.command()
@with_option_groups
def calibrate(
    *,
    world: WorldPath,
    answering: Answering,
    steps: Annotated[int, option("N", "The most recorded steps to ask the model about.", min=1)] = 100,
    as_json: AsJson = False,
) -> None:
    """Measure a language model on a world's recordings, which gives its replies their confidence."""
    import msgspec

    from simlayer.fidelity import calibrate as calibrating
    from simlayer.runtime.world import load

    if answering.model is None:
        raise InputError("name the model to measure (--model NAME)")
    loaded = load(world, **asdict(answering))
    with progress_bar() as progress:
        found = calibrating.calibrate(loaded, steps, progress)
    file = calibrating.save_calibration(world, loaded, found)
    usage = msgspec.to_builtins(loaded.require_model().usage)
    if as_json:
        return print_json(msgspec.to_builtins(found) | {"usage": usage})
    rows = [
        (tool, kind, f"{score.right} of {score.total}", f"{found.confidence(tool, failed=kind == 'error'):.2f}")
        for kind, scores in (("success", found.successes), ("error", found.errors))
        for tool, score in scores.items()
    ]
    print_table(("tool", "the model said", "right", "confidence"), sorted(rows), left=(0, 1))
    print("\nModel: " + ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in usage.items()))
    return print(f"Saved in {file}")

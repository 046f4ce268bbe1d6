from simlayer.cli.commands import app
from simlayer.cli.options import AsJson


@app.command()
def schema(as_json: AsJson = False) -> None:
    """Print the JSON Schema of world.yaml, for an editor to check and complete it."""
    from simlayer.core.records import DOMAINS
    from simlayer.tasks.check_registry import CHECKS
    from simlayer.world.json_schema import generated

    print(generated(DOMAINS, [name for name in CHECKS if not CHECKS.is_built_in(name)]), end="")

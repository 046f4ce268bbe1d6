import typer

from simlayer.cli.options import AsJson


def schema(as_json: AsJson = False) -> None:
    """Print the JSON Schema of world.yaml, for an editor to check and complete it."""
    from simlayer.world.json_schema import published

    print(published(), end="")


def register(app: typer.Typer) -> None:
    app.command()(schema)

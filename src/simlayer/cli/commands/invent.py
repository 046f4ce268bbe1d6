import typer

group = typer.Typer(
    help="Make fictional search worlds, or more scenarios from a few.", no_args_is_help=True, rich_markup_mode=None
)


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="invent")

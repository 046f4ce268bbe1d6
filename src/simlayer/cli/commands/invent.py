import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.options import AsJson, BaseUrl, Ray, option
from simlayer.cli.output import print_json, print_table, progress_bar
from simlayer.core.errors import InputError, ModelError
from simlayer.core.phrasing import counted

group = typer.Typer(
    help="Make fictional search worlds, or more scenarios from a few.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(group, name="invent")


class Level(StrEnum):
    easy = "easy"
    medium = "medium"
    hard = "hard"
    mixed = "mixed"


Themes = Annotated[
    list[str] | None, option("THEME,...", "Names, files or folders of themes. `builtin`, the default, is all of ours.")
]


@group.command()
def search(
    output: Annotated[Path, option("DIR", "Each world gets a folder in it.", "-o", "--output")],
    count: Annotated[int, typer.Option(min=1, help="How many worlds.")] = 1,
    seed: Annotated[int, typer.Option(help="The same seed gives the same worlds.")] = 0,
    difficulty: Annotated[Level, typer.Option(help="Of the tasks.")] = Level.mixed,
    tasks: Annotated[int, typer.Option(min=1, max=500, help="How many tasks in each world.")] = 12,
    themes: Themes = None,
    without: Annotated[list[str] | None, option("NAME,...", "Themes to hold out.")] = None,
    model: Annotated[
        str | None, option("NAME", "A language model to draft each world's schema, rows and prose.")
    ] = None,
    base_url: BaseUrl = None,
    premise: Annotated[str | None, option("TEXT", "What the model's worlds are about.")] = None,
    documents: Annotated[
        Path | None, option("FOLDER", "Documents for the model to draw on.", "--documents", "--dir")
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="How many processes. The default is one a core.")] = None,
    ray: Ray = None,
    force: Annotated[bool, typer.Option("--force", help="Delete worlds in DIR made with other settings.")] = False,
    as_json: AsJson = False,
) -> None:
    """Invent worlds to search: a database, pages written from it, and tasks. Run it again to resume."""
    from simlayer.invent.search.batch import invent_worlds
    from simlayer.invent.search.drafting_batch import Drafts, draft_themes
    from simlayer.invent.search.loading import load_themes
    from simlayer.models import open_model

    if model is None and (premise, documents, base_url) != (None, None, None):
        raise InputError("--premise, --documents and --base-url need a language model (--model NAME)")
    if model is not None and (themes or without):
        raise InputError("a model drafts its own themes; give --model or choose themes, not both")
    with progress_bar() as progress:
        if model is None:
            chosen = Drafts(load_themes(_items(themes), _items(without)), [])
        else:
            chosen = draft_themes(
                output,
                open_model(model, base_url),
                premise=premise,
                documents=documents,
                count=count,
                seed=seed,
                difficulty=difficulty.value,
                progress=progress,
            )
        made = invent_worlds(
            output,
            chosen.themes,
            count=count - len(chosen.failures),
            seed=seed,
            difficulty=difficulty.value,
            tasks=tasks,
            jobs=jobs,
            ray=ray,
            force=force,
            progress=progress,
        )
    if chosen.failures:
        raise ModelError(
            f"wrote only {len(made.worlds)} of {counted(count, 'world')} in {output}: {'; '.join(chosen.failures[:5])}"
        )
    if as_json:
        print_json(made)
        return
    kept = f", and kept {made.kept} from an earlier run" if made.kept else ""
    print(f"Wrote {counted(made.written, 'world')} in {output}{kept}.")
    print(f"Try one: simlayer play {shlex.quote(made.worlds[0])}")


@group.command("themes")
def list_themes(themes: Themes = None, as_json: AsJson = False) -> None:
    """List the themes of search worlds, or check your own."""
    from simlayer.invent.search.loading import load_themes

    found = load_themes(_items(themes))
    if as_json:
        print_json([{"name": theme.name, "about": theme.about, "tables": list(theme.tables)} for theme in found])
        return
    print_table(("theme", "tables"), [(theme.name, ", ".join(theme.tables)) for theme in found], left=(0, 1))


def _items(options: list[str] | None) -> list[str]:
    """A path may have a comma in it."""
    split = ([option] if Path(option).exists() else option.split(",") for option in options or ())
    return [item.strip() for items in split for item in items]

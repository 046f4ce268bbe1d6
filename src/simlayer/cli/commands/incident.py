import os
import shlex
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.options import AllowCode, AsJson, Redact, RedactEnv, option
from simlayer.cli.output import print_json, printable, progress_bar
from simlayer.core.phrasing import counted

if TYPE_CHECKING:
    from simlayer.incident.drafting import Draft


@app.command()
def incident(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="The run's log, in any format that `import` reads.")],
    world: Annotated[Path, option("WORLD", "The world to add the task to; made from the log if new.", "--world")],
    name: Annotated[str, option("NAME", "The task's id.", "--id")],
    run: Annotated[str | None, option("ID", "The run to take, if several in the log went wrong.", "--run")] = None,
    wrong: Annotated[list[int] | None, option("STEP", "This call should not have been made. Repeatable.")] = None,
    applied: Annotated[list[int] | None, option("STEP", "This write took place, though it failed.")] = None,
    not_applied: Annotated[list[int] | None, option("STEP", "This failed write did not take place.")] = None,
    prompt: Annotated[str | None, option("TEXT", "What the agent was asked, if the log lacks it.", "--prompt")] = None,
    format: Annotated[str | None, option("NAME", "The log's format, in place of detecting it.", "--format")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, even on a terminal.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the task, and write nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the task that has this id.")] = False,
    redact: Redact = None,
    redact_env: RedactEnv = None,
    allow_code: AllowCode = False,
    as_json: AsJson = False,
) -> None:
    """Turn the log of a run that went wrong into a task that the run fails.

    Exits 1, and writes nothing, if the log shows no failure or the world cannot reproduce it.
    """
    from simlayer.core.redaction import redactor_for, secret_variables
    from simlayer.incident.command import add_incident
    from simlayer.incident.drafting import Hints, NoTask

    def confirm(draft: "Draft") -> bool:
        bar.close()
        print_json(draft) if as_json else _print_draft(draft)
        asks = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty() and not (yes or as_json)
        return not dry_run and (not asks or typer.confirm("\nAdd this task?", default=True))

    try:
        with ExitStack() as bar:
            written = add_incident(
                log,
                world,
                name,
                Hints(prompt=prompt, wrong=wrong or [], applied=applied or [], not_applied=not_applied or []),
                run=run,
                format=format,
                redactor=redactor_for(secret_variables(os.environ), redact or (), redact_env or (), True),
                force=force,
                allow_code=allow_code,
                confirm=confirm,
                progress=bar.enter_context(progress_bar()),
            )
    except NoTask as reason:
        print(printable(f"simlayer: no task was written: {reason}"), file=sys.stderr)
        raise typer.Exit(1) from None
    if written and not as_json:
        command = shlex.join(["simlayer", "test", str(world), "--task", name, "--faults", "none", "--agent", "AGENT"])
        print(printable(f"\nAdded the task to {world / 'world.yaml'}. Run it:\n  {command}"))
    elif not as_json:
        print("\nNothing was written.")


def _print_draft(draft: "Draft") -> None:
    task = draft.task
    start = [f"the records of {counted(len(task.observed), 'logged call')}"] * bool(task.observed)
    start += [f"{counted(len(task.setup), 'set-up call')}"] * bool(task.setup)
    verdicts = {True: "passes ", False: "FAILS  ", None: "unknown"}
    sections = {
        f"What went wrong in the run {draft.run}": draft.symptoms,
        "Faults, in every run of the task": draft.outages,
        "It starts with": start,
        "Prompt": task.prompt.splitlines(),
        "Its user reveals": [" ".join(fact.say.split()) for fact in (task.user.knows if task.user else ())],
        "Checks, and how a replay of the log does": [
            f"{verdicts[check.passed]} {check.name}" + f" ({check.detail})" * bool(check.detail)
            for check in draft.replayed
        ],
        "Limits": draft.limits,
    }
    print(printable("\n\n".join("\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines)))

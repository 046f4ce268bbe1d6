import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from simlayer.cli.commands import app
from simlayer.cli.commands.score import print_summary
from simlayer.cli.commands.test import print_failure, print_results
from simlayer.cli.options import AsJson, Force, option
from simlayer.cli.output import print_json, printable, progress_bar

if TYPE_CHECKING:
    from simlayer.demo.run import Demo


@app.command()
def demo(
    output: Annotated[
        Path | None, option("DIR", "Where to leave the world; simlayer-demo if not given.", "-o", "--output")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Learn a world from shipped recordings, and test two agents in it."""
    from simlayer.demo.run import run_demo

    with progress_bar() as progress:
        result = run_demo(output, force=force, progress=progress)
    if as_json:
        print_json(result)
    else:
        _print_tour(result)


def _print_tour(result: "Demo") -> None:
    from simlayer.core.jsontext import NOT_JSON, parsed

    learned, world = result.learned, shlex.quote(result.world)
    rules = sum(tool.rules for tool in learned.tools)
    print(f"1. Learn, from {learned.steps} calls recorded on a real MCP server (@modelcontextprotocol/server-memory)\n")
    print(f"{len(learned.tools)} tools and {rules} rules, with no language model.")
    print(f"\n2. Score, on {result.score.steps} calls from episodes that were held out\n")
    print_summary(result.score)
    print("\n3. Run, with no server, on calls that were never recorded")
    for step in result.run:
        value = parsed(step.observation)
        print(f"\n> {step.tool} {json.dumps(step.arguments)}")
        print(printable(step.observation if value is NOT_JSON else json.dumps(value)))
        print(f"[{'error, ' if step.is_error else ''}{step.source}, confidence {step.reply.confidence:.2f}]")
    print("\n4. Test two agents, clean and under faults")
    for name, report in result.tests.items():
        print(f"\nThe {name} agent passed {report.total.passed} of {report.total.planned} runs.\n")
        print_results(report)
        for kind in ("lost_reply", "paginate"):
            for failure in [each for each in report.failures if each.condition == kind][:1]:
                print_failure(failure)
    print(f"\nEvery run, step by step: {Path(result.folder, 'report-hasty', 'report.html')}")
    print(f"The agents are in {Path(result.folder, 'agents.py')}.")
    print(f"The world is in {Path(result.world, 'world.yaml')}, to read and edit. Try next:\n")
    suggestions = {
        f"simlayer play {world}": "make calls by hand",
        f"simlayer score {world} {shlex.quote(result.held_out)}": "see each tool, and any misses",
        f"simlayer serve {world}": "give it to an agent as an MCP server",
        f"simlayer test {world} --agent FILE.py:FUNCTION": "test an agent of your own",
        "simlayer record -o episodes.jsonl -- YOUR_SERVER": "start on your own environment",
    }
    for command, why in suggestions.items():
        print(f"  {command:{max(map(len, suggestions))}}  # {why}")

"""Runs real Inspect evals of a world with a scripted model, and prints what their logs hold."""

import json
import sys

import anyio
from inspect_ai import eval, score
from inspect_ai.agent import react
from inspect_ai.log import read_eval_log
from inspect_ai.model import ChatMessageAssistant, ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import ToolCall, think

from simlayer.adapters import inspect_task, inspect_tools
from simlayer.adapters.inspect_ai.solvers import react_agent
from simlayer.adapters.inspect_ai.task import verdict

TURNS, DOWN = json.loads(sys.argv[1]), sys.argv[2]
offered = {}


async def speak(messages, tools, *_):
    """A turn is a list of calls or a text. After the last one the model answers."""
    await anyio.sleep(0)  # the samples interleave
    offered.update({tool.name: tool.parameters.model_dump(exclude_none=True) for tool in tools})
    turns = TURNS[next(message.text for message in messages if message.role == "user")]
    at = sum(message.role == "assistant" for message in messages)
    last = [[tool.name, {"answer": "It is 1."}] for tool in tools if tool.name.startswith("submit")] or "It is 1."
    turn = turns[at] if at < len(turns) else last
    if isinstance(turn, str):
        output = ModelOutput.from_content("m", turn, stop_reason="max_tokens" if turn.endswith("...") else "stop")
    else:
        calls = [ToolCall(f"c{at}{n}", name, arguments) for n, (name, arguments) in enumerate(turn)]
        output = ModelOutput.from_message(ChatMessageAssistant(content="Hm.", tool_calls=calls), "tool_calls")
    output.usage = ModelUsage(total_tokens=1)  # or the mock would fetch a tokenizer
    return output


@solver
def crashing_once():
    crashed = []

    async def solve(state, generate):
        state = await generate(state)
        if not crashed:
            crashed.append(True)
            raise RuntimeError("crashed")
        return state

    return solve


@solver
def side_by_side():
    async def solve(state, generate):
        (setting,) = [tool for tool in state.tools if tool.__TOOL_DESCRIPTION__.name == "set"]
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: setting(key="b", value=2))
            group.start_soon(lambda: setting(key="c", value=3))
        state.output = ModelOutput.from_content("m", "Done.")
        return state

    return solve


def run(task, **options):
    model = get_model("mockllm/model", custom_outputs=speak)
    return read_eval_log(eval(task, model=model, display="none", **options)[0].location)


def summary(log):
    samples = {}
    for sample in log.samples:
        given = (sample.scores or {}).get("verdict")
        samples.setdefault(sample.id, []).append(
            {
                "score": given and given.model_dump(),
                "error": sample.error and sample.error.message,
                "retries": len(sample.error_retries or ()),
                "seed": sample.metadata["seed"],
                "tool_errors": [e.error.message for e in sample.events if e.event == "tool" and e.error],
                "said": [message.text for message in sample.messages if message.role == "user"],
                "replies": [[m.text, m.error and m.error.message] for m in sample.messages if m.role == "tool"],
            }
        )
    metrics = {name: each.value for view in getattr(log.results, "scores", ()) for name, each in view.metrics.items()}
    return {"status": log.status, "metrics": metrics, "samples": samples}


store = inspect_task("store", max_guesses=0)
plain = run(store, epochs=2, turn_limit=6)
faulty = inspect_task("store", faults="error")
down = inspect_task("store", world_model="world", world_base_url=DOWN, patience=0)
refusing = inspect_task("refusing")
refused = run(refusing)
logs = {
    "plain": plain,
    "rescored": score(plain, verdict(), model="mockllm/model", action="overwrite", display="none"),
    "faults": run(faulty, sample_id="copy", epochs=6),
    "void": run(down, sample_id=["mixing", "copy"]),
    "react": run(store, solver=react(tools=[inspect_tools()], attempts=2), sample_id=["copy", "musing"], turn_limit=4),
    "own_react": run(inspect_task("talk"), solver=react_agent(prompt="Be brief.")),
    "bare_react": run(refusing, solver=react(), sample_id="idle"),
    "other_tools": run(refusing, solver=[use_tools(think()), generate()], sample_id="idle"),
    "refused": refused,
    "refused_rescored": score(refused, verdict(), model="mockllm/model", action="overwrite", display="none"),
    "generate": run(store, solver=generate(), sample_id="copy"),
    "retried": run(store, solver=crashing_once(), sample_id="errors", retry_on_error=1),
    "crashed": run(store, solver=crashing_once(), sample_id="copy", score_on_error=True),
    "side_by_side": run(store, solver=side_by_side(), sample_id="both"),
    "schemas": run(inspect_task("shapes")),
}
print(json.dumps({name: summary(log) for name, log in logs.items()} | {"offered": offered}))

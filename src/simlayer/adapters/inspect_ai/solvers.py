"""The solvers that come with the task: a plain tool loop, and Inspect's `react` agent with the world's tools."""

from contextlib import suppress
from functools import partial
from typing import Any

from inspect_ai.agent import AgentSubmit, as_solver, react
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.solver import Generate, TaskState, solver
from inspect_ai.tool import ToolDef, ToolError

from simlayer.adapters.inspect_ai import episode
from simlayer.adapters.submit_tool import SUBMIT_TOOL, follow_up, submit_name
from simlayer.formats.functions import SYSTEM
from simlayer.runtime.rollout import EpisodeOver, Rollout

CUT_OFF = ("max_tokens", "model_length", "content_filter")


@solver
def tool_loop() -> Any:
    """Call the model until it answers without a tool call, and the task's user has nothing to add."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.messages.insert(0, ChatMessageSystem(content=SYSTEM))
        with suppress(EpisodeOver):
            while not (await episode.current()).stopped:
                state = await generate(state, tool_calls="single")
                if state.output.stop_reason in CUT_OFF:
                    break
                if not state.output.message.tool_calls:
                    if not (said := await episode.advance(partial(Rollout.reply_to, message=state.output.completion))):
                        break
                    state.messages.append(ChatMessageUser(content=said))
        return state

    return solve


@solver
def react_agent(**options: Any) -> Any:
    """Inspect's `react` with the world's tools, and its `options`. Only what it submits is its answer."""

    async def take_answer(answer: str) -> str:
        if said := await episode.advance(partial(follow_up, answer=answer)):
            raise ToolError(said)  # `react` goes on after a submission that failed
        return answer

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        name = submit_name(await episode.current())
        tool = ToolDef(take_answer, name, SUBMIT_TOOL["description"], {"answer": "Your reply to the user."})
        agent = react(tools=state.tools, submit=AgentSubmit(tool=tool, answer_only=True), **options)
        return await as_solver(agent)(state, generate)

    return solve

"""A domain: its tools, the engine that simulates them, and a world to start from."""

import simlayer

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
NOTHING = {"type": "object", "properties": {}}

STARTER = """\
format: 2
domain: queue

tasks:
- id: drain
  prompt: Take every message off the queue.
  checks:
  - check: queue_drained
"""


class QueueEngine(simlayer.Engine):
    tools = (
        {"name": "send", "description": "Add a message to the queue.", "inputSchema": TEXT},
        {"name": "receive", "description": "Take the oldest message off the queue.", "inputSchema": NOTHING},
        {"name": "count", "inputSchema": NOTHING, "annotations": {"readOnlyHint": True}},
    )

    def answer(self, request: simlayer.EngineRequest) -> simlayer.EngineResult:
        state, action = request.state, request.action
        messages = state.get("messages", [])
        if action.tool == "send":
            after = {**state, "messages": [*messages, action.arguments["text"]]}  # the state is read-only
            return simlayer.EngineResult(after, simlayer.Observation(f"Queued at position {len(messages) + 1}"))
        if action.tool == "count":
            return simlayer.EngineResult(state, simlayer.Observation(str(len(messages))))
        if not messages:
            return simlayer.EngineResult(state, simlayer.Observation("Error: the queue is empty", is_error=True))
        return simlayer.EngineResult({**state, "messages": messages[1:]}, simlayer.Observation(messages[0]))


@simlayer.register_domain("queue")
class QueueDomain(simlayer.Domain):
    engine = QueueEngine
    prompt = simlayer.DomainPrompt(task="You simulate a message queue. Messages leave in the order in which they came.")

    def starter(self, options: simlayer.StarterOptions) -> simlayer.Starter:
        options.only(self.name)
        return simlayer.Starter(STARTER, {"messages": ["resize photo 1", "resize photo 2", "send invoice"]})

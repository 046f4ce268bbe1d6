"""A run's outages as a task's faults, and its calls played again in that task."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from simlayer.core.errors import Unanswerable
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import map_scalars
from simlayer.incident.checks import Checks, selects
from simlayer.incident.records import data_of, id_field, is_id_name, new_id, records_in
from simlayer.incident.runs import LoggedCall, Run
from simlayer.incident.start import made_ids
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.tasks.task import Task
from simlayer.world.task_spec import TaskSpec


class Replay(Struct):
    """`replies` are by the step's number in the log. `ids` has the world's id for each that the log gave out."""

    sim: Simulation
    replies: dict[int, Observation]
    ids: dict[str, str]

    def took_place(self, call: LoggedCall) -> bool:
        reply = self.replies.get(call.number)
        return reply is not None and bool(reply.fault["applied"] if reply.fault else not reply.failed)

    def agrees(self, call: LoggedCall) -> bool:
        """Whether the call went as in the log, and its reply shows the same records."""
        if (reply := self.replies.get(call.number)) is None or self.took_place(call) != call.applied:
            return False
        if call.outage or call.writes or not call.applied:
            return True
        if reply.source == "guess":
            return False
        real, simulated = data_of(call.reply), data_of(reply)
        if isinstance(real, str) or isinstance(simulated, str):
            return call.reply.text.strip().count("\n") == reply.text.strip().count("\n")
        translated = [self.ids.get(name, name) for name in _ids_in(real)]
        return sorted(_ids_in(simulated)) in (sorted(translated), sorted(_ids_in(real)))


def faults_of(run: Run, checks: Checks, end: int) -> list[JsonObject]:
    """The outages up to step `end`, each tied to its tool and to which call of that tool it hit.

    Where earlier calls of the tool were about something else, only those about the same thing are counted. So an
    agent that leaves those calls out still meets the fault.
    """
    entries: list[JsonObject] = []
    for call in (call for call in run.calls if call.outage and call.number <= end):
        earlier = [other.action for other in run.before(call) if other.tool == call.tool]
        arguments = checks.selector(call.action)
        alike = sum(selects(call.tool, arguments, action) for action in earlier)
        entry: JsonObject = {
            "kind": "lost_reply" if call.applied else "timeout" if call.outage == "timeout" else "error",
            "tools": call.tool,
            **({"arguments": arguments} if alike < len(earlier) else {}),
            **({} if call.is_unanswered else {"reply": call.reply.text}),
            **({} if call.reply.is_error else {"is_error": False}),
        }
        if (same := next((each for each in entries if each == entry | {"at": each["at"]}), None)) is None:
            entries.append(entry | {"at": [alike + 1]})
        else:
            same["at"].append(alike + 1)
    return entries


def replay(
    world: World, spec: TaskSpec, run: Run, end: int, mended: Mapping[int, Sequence[Action]] | None = None
) -> Replay:
    """Make the run's calls up to step `end`. `mended` has other calls to make in place of some steps."""
    sim = world.start(task=Task(spec, world, world.constraints), faults=[])
    result, made, mended = Replay(sim, {}, {}), made_ids(run), mended or {}
    faulted = {call.tool for call in run.calls if call.outage}
    given = {(call.tool, value) for call in run.calls for value in call.values}

    def translated(field: str, value: Json) -> Json:
        name = result.ids.get(str(value)) if is_id_name(field) and type(value) in (str, int) else None
        return value if name is None else int(name) if type(value) is int and name.isdecimal() else name

    last: str | None = None  # the id of the record that the latest write made
    for call in (call for call in run.calls if call.number <= end):
        for action in mended.get(call.number, [call.action]):
            arguments = action.arguments if call.number in made else map_scalars(action.arguments, translated)
            try:
                truth = sim.undisturbed().predict(action.tool_id, arguments) if call.number in made else None
                result.replies[call.number] = reply = sim.predict(action.tool_id, arguments)
                # These calls are fixed, so a guessed read misleads nobody. Checks would think that it had.
                if call.writes or reply.source != "guess" or call.tool in faulted:
                    sim.step(action.tool_id, arguments)
            except Unanswerable:
                continue
            last = new_id(action, data_of(truth)) if truth else last
        # A duplicate that is left out gets the id of the first. An id that the write itself used is another record's.
        if call.number in made and last is not None and (call.tool, made[call.number]) not in given:
            result.ids[made[call.number]] = last
    return result


def _ids_in(data: Json) -> list[str]:
    return [str(record.get(id_field(record) or "")) for _, record in records_in(data)]

"""What passes between a simulation and its caller is copied or frozen, so that neither changes the other's data."""

import operator

import msgspec
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation, Step
from simlayer.core.redaction import Placeholders
from simlayer.core.state import freeze

_MAX_DEPTH = 100


def checked_seed(seed: int) -> int:
    try:
        return int(operator.index(seed))
    except TypeError:
        raise InputError(f"the seed must be a whole number, not {seed!r}") from None


def own_arguments(arguments: Json) -> JsonObject | None:
    """A copy, for a wrapper. `None` if they are no JSON object, which the environment refuses in its own way."""
    try:
        copied = {} if arguments is None else jsontext.copy(arguments)
    except (TypeError, ValueError, RecursionError):
        return None
    return copied if isinstance(copied, dict) else None


def parse_action(
    placeholders: Placeholders, tool: str, arguments: Json, server: str | None
) -> tuple[Action, str | None]:
    """The action, with its own copy of the arguments, and what is wrong if they are not a JSON object."""
    server = None if server is None else str(server)
    try:
        text = b"{}" if arguments is None else jsontext.dumps(arguments)
        copied = jsontext.loads(text)
    except (TypeError, ValueError, RecursionError):
        return Action(str(tool), {}, server), "the arguments must be JSON data"
    if not isinstance(copied, dict):
        return Action(str(tool), {}, server), "the arguments must be an object"
    if len(text) > 2 * _MAX_DEPTH and jsontext.deeper_than(copied, _MAX_DEPTH):
        return Action(str(tool), {}, server), f"the arguments are nested more than {_MAX_DEPTH} levels deep"
    return Action(str(tool), placeholders.hide(copied), server), None


def copy_observation(reply: Observation) -> Observation:
    """The reply with data of its own, so that a caller who changes it changes nothing here."""
    if reply.content is None and reply.error is None and reply.fault is None and reply.state_patch is None:
        return reply if reply.structured is None else replace(reply, structured=msgspec.to_builtins(reply.structured))
    return msgspec.convert(msgspec.to_builtins(reply), Observation)


def frozen_step(action: Action, reply: Observation) -> Step:
    step = Step.of(action, reply)
    return replace(step, **{name: freeze(getattr(step, name)) for name in step.__struct_fields__})

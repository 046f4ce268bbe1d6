"""Keeping secrets out of what a test stores and prints, since CI publishes both. Grading comes first."""

import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.placeholders import PLACEHOLDER
from simlayer.core.redaction import Redactor
from simlayer.testing.report import AgentRun

_FREE_TEXT = ("reason", "checks", "answer", "steps", "exchanges", "breaches", "output")
_CUT_WORD = re.compile(r'(?<![^\s"])[^\s"]+\.\.\.')
_LONGEST_REASON, _LONGEST_OUTPUT = 1000, 4000


def redact_run(run: AgentRun, prompt: str, redactor: Redactor, passwords: Collection[str]) -> AgentRun:
    """Long texts are cut only here, because half of a key would not be recognised.

    `passwords` are those of the agent's command, which are hidden in what it prints even if they are ordinary words.
    The faults stay as they are, since they are run again. See `redact_faults`.
    """
    data = msgspec.to_builtins(run)
    # In one call, so that a password that has its label in one place is hidden in all.
    found: dict[str, str] = {}
    _, *texts = redactor.redact([prompt, *(data[name] for name in _FREE_TEXT)], found)
    hidden = msgspec.convert(data | dict(zip(_FREE_TEXT, texts, strict=True)), AgentRun)
    if found:  # a check cuts the values that it quotes, perhaps in the middle of a secret
        hidden.checks = [replace(check, detail=_CUT_WORD.sub("...", check.detail)) for check in hidden.checks]
        hidden.reason = _CUT_WORD.sub("...", hidden.reason)
    reason, answer, output = redactor.typed(passwords, [hidden.reason, hidden.answer, hidden.output])
    return replace(hidden, reason=reason[:_LONGEST_REASON], answer=answer, output=output[-_LONGEST_OUTPUT:])


def hide_typed_passwords(run: AgentRun, passwords: Collection[str], redactor: Redactor) -> AgentRun:
    """Hide what the agent typed into a screen's password fields. `redact_run` must follow, for the replies."""
    if not passwords:
        return run

    def hide(text: str) -> str:
        return str(redactor.typed(passwords, _CUT_WORD.sub("...", text)))

    return replace(
        run,
        steps=[replace(step, arguments=redactor.typed(passwords, step.arguments)) for step in run.steps],
        checks=[replace(check, name=hide(check.name), detail=hide(check.detail)) for check in run.checks],
        reason=hide(run.reason),
        answer=redactor.typed(passwords, run.answer),
        output=redactor.typed(passwords, run.output),
    )


def redact_faults(run: AgentRun, redactor: Redactor) -> AgentRun:
    return replace(run, faults=redactor.redact(run.faults), fired=redactor.redact(run.fired))


def redact_command(command: str, redactor: Redactor) -> tuple[str, list[str]]:
    """The command, which still splits into the same words, and the secrets that it held."""
    found: dict[str, str] = {}
    with suppress(ValueError):  # `CommandAgent` says what is wrong with it
        if (hidden := redactor.redact(words := shlex.split(command), found)) != words:
            command = shlex.join(hidden)
    return redactor.redact(command, found), list(found.values())


def without_secrets(redacted: Json) -> str:
    """Text to take a digest of. It is the same on every machine and after a key is replaced, and tests no guess."""
    return PLACEHOLDER.sub("REDACTED", str(redacted))


@contextmanager
def redacting_errors(redactor: Redactor) -> Iterator[None]:
    """An error may quote the agent's command, or what it raised while it loaded."""
    try:
        yield
    except InputError as error:
        raise InputError(redactor.redact(str(error))) from None

"""`shadow`: real replies go to the agent at once, and a bounded queue takes them to the world."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import msgspec

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Step, Tool
from simlayer.core.redaction import Redactor
from simlayer.fidelity.shadow.findings import Call, Event, Finding, Listing, Start, Unchecked, append_findings
from simlayer.fidelity.shadow.report import DEFAULT_MINIMUM, ShadowReport, Tally
from simlayer.fidelity.shadow.worker import Examiner

log = logging.getLogger(__name__)

QUEUE = 1000
DRAIN_SECONDS = 5.0

_QUEUED_CHARACTERS = 64 * 2**20


class Shadow:
    """The proxy's `Observer`. Its methods for events only queue, and may be called from any thread.

    Args:
        examiner: Compares the events with the world.
        findings: A file to append the findings to.
        queue: How many events may wait for the examiner.
        redactor: For events that still hold their secrets. The proxy's do not.
    """

    def __init__(
        self, examiner: Examiner, findings: Path | None = None, *, queue: int = QUEUE, redactor: Redactor | None = None
    ) -> None:
        self._examiner, self._path, self._capacity, self._redactor = examiner, findings, queue, redactor
        self._changed = threading.Condition()
        self._queue: deque[tuple[Event, int]] = deque()  # the first stays in it until it has been examined
        self._characters = 0
        self._dropped = 0  # not yet among the findings
        self._missed: dict[str, set[str]] = {}
        self._closed = False
        self._keeping = threading.Lock()  # apart from `_changed`, so that a slow disk holds up no caller
        self._tally = Tally()
        self._digest = ""
        self.unwritten: str | None = None  # why findings were lost
        self._warned: set[str] = set()
        threading.Thread(target=self._run, name="simlayer-shadow", daemon=True).start()

    def began(self, episode: str, fields: JsonObject) -> None:
        with self._changed:
            self._queue.append((Start(episode, fields.get("state"), fields.get("initial_observation")), 0))
            self._changed.notify_all()

    def listed(self, episode: str, tools: Sequence[Tool]) -> None:
        with self._changed:
            if len(self._queue) < self._capacity:
                self._queue.append((Listing(list(tools)), 0))
                self._changed.notify_all()

    def called(self, episode: str, step: Step) -> None:
        size = _size(step)
        with self._changed:
            full = len(self._queue) >= self._capacity or (self._queue and self._characters + size > _QUEUED_CHARACTERS)
            if step.is_truth and not full:
                self._queue.append((Call(episode, step, sorted(self._missed.pop(episode, ()))), size))
                self._characters += size
                self._changed.notify_all()
            elif step.took_place:
                self._dropped += step.is_truth
                self._missed.setdefault(episode, set()).add(step.action.tool_id)

    def ended(self, episode: str) -> None:
        with self._changed:
            self._missed.pop(episode, None)

    def drain(self, seconds: float | None) -> None:
        """Wait for the queue to empty, or for the time to run out."""
        self._count_drops()
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not self._queue, seconds)

    def close(self) -> None:
        """What is still queued counts as dropped."""
        with self._changed:
            self._closed = True
            self._dropped += sum(isinstance(event, Call) for event, _ in self._queue)
            self._queue.clear()
            self._changed.notify_all()
        self._count_drops()
        self._examiner.stop()

    def report(self, minimum: float = DEFAULT_MINIMUM) -> ShadowReport:
        self._count_drops()
        with self._keeping:
            return self._tally.report(minimum)

    def _run(self) -> None:
        problem = ""
        try:
            self._digest = self._examiner.open()
        except Exception as error:
            problem = self._report_failure(error)
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._queue)
                if self._closed:
                    return
                event, size = self._queue[0]
            findings: list[Finding] = []
            try:
                findings = [] if problem else self._examiner.examine(self._redact(event))
            except Exception as error:
                problem = self._report_failure(error)
            if problem and isinstance(event, Call):
                findings = [Unchecked(why="failed", problem=problem)]
            with self._keeping:
                with self._changed:
                    if self._closed:
                        return
                    self._queue.popleft()
                    self._characters -= size
                    self._changed.notify_all()
                self._write(findings)

    def _redact(self, event: Event) -> Event:
        if self._redactor is None:
            return event
        return msgspec.convert(self._redactor.redact(msgspec.to_builtins(event)), type(event))

    def _report_failure(self, error: Exception) -> str:
        problem = str(error) or type(error).__name__
        if not self._closed:
            self._warn("failed", f"{problem}; real calls go on, and none is compared")
        return problem

    def _count_drops(self) -> None:
        with self._keeping:
            self._write([])

    def _write(self, findings: list[Finding]) -> None:
        with self._changed:
            dropped, self._dropped = self._dropped, 0
        if dropped:
            findings = [*findings, Unchecked(why="dropped", count=dropped)]
        for finding in findings:
            finding.world = self._digest
            self._tally.add(finding)
            if isinstance(finding, Unchecked) and finding.problem:
                self._warn("failed", f"the world failed on a call: {finding.problem}; real calls go on")
        try:
            if findings and self._path:
                append_findings(self._path, findings)
        except OSError as error:
            self.unwritten = f"{self._path}: cannot write it: {error.strerror}"
            self._warn("disk", f"{self.unwritten}; real calls go on")

    def _warn(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            log.warning("shadow: %s", message)


def _size(step: Step) -> int:
    """Roughly, from the places where bulk is found; measuring it all would cost the caller time."""
    parts = [*step.arguments.values(), *(block.get("data") for block in step.content or ())]
    return len(step.observation) + sum(len(part) for part in parts if isinstance(part, str))

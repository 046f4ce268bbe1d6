"""Runs `tools.py` for a check: a failure is noted and the call passed on, so that the replay goes on."""

from contextlib import closing
from typing import Final

from simlayer.code.runner import TOOLS_FILE, CheckRequest, CodeError, CodeStopped, Request, Result, Verdict
from simlayer.code.sandbox.runner import SandboxedRunner

SECONDS: Final = 3.0  # for one call, which should take a millisecond


class WatchedRunner:
    """A `Runner`. The code always has a process of its own, since nothing else ends a hang.

    Attributes:
        branches: Those that calls have taken since `take` was last called.
        runs: Each request that gave a result, with that result.
    """

    def __init__(self, source: bytes, *, allow_code: bool) -> None:
        self.source, self._confined = source, not allow_code
        self._runner = self.another()
        self.definitions = self._runner.definitions
        self._runner.changed_globals()  # the comparison starts here
        self.branches: set[int] = set()
        self.runs: list[tuple[Request, Result]] = []
        self._crash = ""
        self._stopped: dict[tuple[str, bool, bool], CodeError] = {}

    def another(self, hash_seed: int = 0) -> SandboxedRunner:
        """The same code in a new process. Raises `CodeError` if it does not load."""
        return SandboxedRunner(self.source, TOOLS_FILE, seconds=SECONDS, hash_seed=hash_seed, confined=self._confined)

    def run_alone(self, request: Request, hash_seed: int) -> Result | None:
        """As the first request of a new process. `None` if it fails."""
        try:
            with closing(self.another(hash_seed)) as runner:
                return runner.run(request)
        except CodeError:
            return None

    def run(self, request: Request) -> Result:
        function = request.name, request.real is None, request.trial
        if (failure := self._stopped.get(function)) is None:
            try:
                result = self._runner.run(request)
            except CodeError as error:
                failure = error
                if isinstance(error, CodeStopped):  # each try would cost a time limit, or a new process
                    self._stopped[function] = CodeError(error.file, error.line, f"{error.cause}, and was not run again")
                    failure = self._stopped[function]
            else:
                if not request.trial:
                    self.branches |= result.branches
                    self.runs.append((request, result))
                return result
        if request.trial:
            raise failure
        self._crash = self._crash or str(failure)
        return Result(request.state, passed=True)

    def check(self, request: CheckRequest) -> Verdict:
        return self._runner.check(request)

    def changed_globals(self) -> list[str]:
        """Those that are no longer as they were when the file had loaded."""
        return self._runner.changed_globals()

    def take(self) -> tuple[str, set[int]]:
        """The first failure and the branches taken since the last call of this."""
        taken, self._crash, self.branches = (self._crash, self.branches), "", set()
        return taken

    def close(self) -> None:
        self._runner.close()

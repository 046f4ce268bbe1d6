"""`simlayer shadow`: the recording proxy, with a world beside it."""

import os
import signal
from collections.abc import Callable
from contextlib import closing, suppress

from simlayer.core.errors import InputError
from simlayer.fidelity.shadow.findings import findings_path
from simlayer.fidelity.shadow.observer import Shadow
from simlayer.fidelity.shadow.report import ShadowReport
from simlayer.fidelity.shadow.worker import WorldProcess
from simlayer.serve.world_options import WorldOptions
from simlayer.storage.files import PathLike
from simlayer.storage.signals import handling_stop_signals


def shadow_proxy(
    opening: WorldOptions,
    output: PathLike,
    proxy: Callable[[Shadow], None],
    *,
    on_stdio: bool,
    queue: int,
    drain_seconds: float,
) -> ShadowReport:
    """Run `proxy` with a shadow as its observer, to its end. After one on stdio, what is printed goes to stderr."""
    with closing(Shadow(WorldProcess(opening), findings_path(output), queue=queue)) as shadow:
        try:
            proxy(shadow)
        finally:
            if on_stdio:
                os.dup2(2, 1)  # the client must see the end now, not when the world has caught up
            # A client that tires of waiting sends SIGTERM, and SIGKILL soon after: the counts must be written by then.
            with suppress(KeyboardInterrupt), handling_stop_signals(signal.default_int_handler):
                shadow.drain(drain_seconds)
    if shadow.unwritten:
        raise InputError(f"{shadow.unwritten}; its findings are incomplete")
    return shadow.report()

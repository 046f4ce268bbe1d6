"""`intercept`: the context manager, which patches the clients for as long as any host is intercepted."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module
from importlib.util import find_spec

from simlayer.adapters.http_clients import httpx_transport, urllib3_pool
from simlayer.adapters.http_clients.interception import ACTIVE, ENTERED, Recorder, Simulator, parse_hosts
from simlayer.core.environment import Environment
from simlayer.core.errors import InputError
from simlayer.core.redaction import Redactor, secret_variables
from simlayer.storage.episode_log import EpisodeLog
from simlayer.storage.files import PathLike

_CLIENTS = {"httpx": httpx_transport, "httpx2": httpx_transport, "urllib3": urllib3_pool}

_lock = threading.Lock()
_patches = ExitStack()


@contextmanager
def intercept(
    hosts: str | Iterable[str],
    *,
    record: PathLike | None = None,
    simulate: Environment | None = None,
    episode: str | None = None,
    task: str | None = None,
    redact: Iterable[str] = (),
) -> Iterator[None]:
    """Record or simulate the requests that `httpx`, `requests` and `urllib3` make to some hosts, inside a `with` block.

        with simlayer.intercept("api.example.com", simulate=world.start()):
            run_agent()

    Your own code for retries, paging and errors runs as usual. Requests to other hosts, such as a model's, are left
    alone. In simulation, another client that tries to reach one of the hosts gets a `SimlayerError`. If that
    happens, or the simulator fails, the block ends with the error even if your code caught it.

    Args:
        hosts: Each as a name, `name:port` or a URL. With no port, any port of the host counts.
        record: An episode file to append to, without credentials. Event streams pass unrecorded.
        simulate: A simulation that answers instead of the hosts. Give this or `record`.
        episode: The id of a recorded episode to continue; by default a new one.
        task: The request that the agent was given, to record.
        redact: Regular expressions whose matches are kept off the disk too.
    """
    addresses = parse_hosts(hosts)
    if (record is None) == (simulate is None):
        raise InputError("intercept takes either record=FILE or simulate=SIMULATION")
    with ExitStack() as stack:
        interception: Recorder | Simulator
        if record is not None:
            redactor = Redactor(secret_variables(os.environ), [redact] if isinstance(redact, str) else redact)
            interception = Recorder(
                addresses, stack.enter_context(closing(EpisodeLog(record, redactor))), episode, task
            )
        elif isinstance(simulate, Environment):
            interception = Simulator(addresses, simulate)
        else:
            raise InputError('simulate takes a simulation, such as simlayer.load("world/").start()')
        with _lock:
            if not ACTIVE:
                _patch_clients()
            ACTIVE.append(interception)
        outer = ENTERED.get()
        ENTERED.set((interception, *outer))
        try:
            yield
        except Exception as error:
            _raise_failure(interception, error)
            raise
        else:
            _raise_failure(interception, None)
        finally:
            ENTERED.set(outer)  # not `reset`: an async fixture may leave in another context than it entered
            with _lock:
                ACTIVE.remove(interception)
                if not ACTIVE:
                    _patches.close()


def _raise_failure(interception: Recorder | Simulator, raised: Exception | None) -> None:
    """Whatever the agent did after the simulator failed means nothing, so the failure is the block's result."""
    if isinstance(interception, Simulator) and (failure := interception.watch.failure) and failure is not raised:
        raise failure


def _patch_clients() -> None:
    installed = [(import_module(name), adapter) for name, adapter in _CLIENTS.items() if find_spec(name)]
    for owner, name, method in [each for client, adapter in installed for each in adapter.replacements(client)]:
        _patches.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, method)

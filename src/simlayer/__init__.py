"""simlayer: the simulation layer for AI agents.

    world = simlayer.load("world/")
    sim = world.start(seed=0)
    print(sim.step("get", {"key": "a"}).text)

The names below and those of `simlayer.adapters` are the public API. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simlayer import adapters as adapters
    from simlayer.adapters.functions.wrapper import Functions as Functions
    from simlayer.adapters.http_clients.intercepting import intercept as intercept
    from simlayer.code.api import Context as Context
    from simlayer.code.api import Reply as Reply
    from simlayer.code.api import ToolError as ToolError
    from simlayer.code.api import observer as observer
    from simlayer.code.api import tool as tool
    from simlayer.code.checks import check as check
    from simlayer.code.checks import reward as reward
    from simlayer.code.runner import CodeError as CodeError
    from simlayer.code.screens import Element as Element
    from simlayer.core.environment import Environment as Environment
    from simlayer.core.environment import Wrapper as Wrapper
    from simlayer.core.errors import InputError as InputError
    from simlayer.core.errors import ModelError as ModelError
    from simlayer.core.errors import SimlayerError as SimlayerError
    from simlayer.core.errors import Unanswerable as Unanswerable
    from simlayer.core.records import Action as Action
    from simlayer.core.records import Episode as Episode
    from simlayer.core.records import Observation as Observation
    from simlayer.core.records import Step as Step
    from simlayer.domains import register_domain as register_domain
    from simlayer.domains.engine import Engine as Engine
    from simlayer.domains.engine import EngineRequest as EngineRequest
    from simlayer.domains.engine import EngineResult as EngineResult
    from simlayer.domains.launching import launch as launch
    from simlayer.domains.mcp.environment import connect as connect
    from simlayer.domains.parts import Domain as Domain
    from simlayer.domains.parts import LaunchOptions as LaunchOptions
    from simlayer.domains.starter import Starter as Starter
    from simlayer.domains.starter import StarterOptions as StarterOptions
    from simlayer.exploration.explorer import explore as explore
    from simlayer.faults.fault import Fault as Fault
    from simlayer.faults.fault import FaultCall as FaultCall
    from simlayer.faults.fault import FaultEffect as FaultEffect
    from simlayer.faults.kinds import register_fault as register_fault
    from simlayer.fidelity.shadow.environment import shadow as shadow
    from simlayer.formats.log import Log as Log
    from simlayer.formats.registry import register_format as register_format
    from simlayer.models.prompt import DomainPrompt as DomainPrompt
    from simlayer.runtime.fault_wrapper import with_faults as with_faults
    from simlayer.runtime.simulation import Simulation as Simulation
    from simlayer.runtime.world import World as World
    from simlayer.runtime.world import load as load
    from simlayer.storage.document import SpecError as SpecError
    from simlayer.storage.episode_file import read_episodes as read_episodes
    from simlayer.storage.episode_file import write_episodes as write_episodes
    from simlayer.storage.recording import record as record
    from simlayer.tasks.answers import score_answer as score_answer
    from simlayer.tasks.check_registry import Check as Check
    from simlayer.tasks.check_registry import CheckSetup as CheckSetup
    from simlayer.tasks.check_registry import FinishedEpisode as FinishedEpisode
    from simlayer.tasks.check_registry import register_check as register_check
    from simlayer.testing.contract import ContractError as ContractError
    from simlayer.testing.contract import check_environment as check_environment

# Each name is imported on first use, so that the command line starts quickly.
_HOMES = {
    "Action": "core.records",
    "Check": "tasks.check_registry",
    "CheckSetup": "tasks.check_registry",
    "CodeError": "code.runner",
    "Context": "code.api",
    "ContractError": "testing.contract",
    "Domain": "domains.parts",
    "DomainPrompt": "models.prompt",
    "Engine": "domains.engine",
    "EngineRequest": "domains.engine",
    "EngineResult": "domains.engine",
    "Environment": "core.environment",
    "Episode": "core.records",
    "Fault": "faults.fault",
    "FaultCall": "faults.fault",
    "FaultEffect": "faults.fault",
    "FinishedEpisode": "tasks.check_registry",
    "Functions": "adapters.functions.wrapper",
    "InputError": "core.errors",
    "LaunchOptions": "domains.parts",
    "Log": "formats.log",
    "ModelError": "core.errors",
    "Observation": "core.records",
    "Reply": "code.api",
    "Element": "code.screens",
    "SimlayerError": "core.errors",
    "Simulation": "runtime.simulation",
    "SpecError": "storage.document",
    "Starter": "domains.starter",
    "StarterOptions": "domains.starter",
    "Step": "core.records",
    "ToolError": "code.api",
    "Unanswerable": "core.errors",
    "World": "runtime.world",
    "Wrapper": "core.environment",
    "check": "code.checks",
    "check_environment": "testing.contract",
    "connect": "domains.mcp.environment",
    "explore": "exploration.explorer",
    "intercept": "adapters.http_clients.intercepting",
    "launch": "domains.launching",
    "load": "runtime.world",
    "observer": "code.api",
    "read_episodes": "storage.episode_file",
    "record": "storage.recording",
    "register_check": "tasks.check_registry",
    "register_domain": "domains",
    "register_fault": "faults.kinds",
    "register_format": "formats.registry",
    "reward": "code.checks",
    "score_answer": "tasks.answers",
    "shadow": "fidelity.shadow.environment",
    "tool": "code.api",
    "with_faults": "runtime.fault_wrapper",
    "write_episodes": "storage.episode_file",
}

__all__ = [*_HOMES, "adapters"]


def __getattr__(name: str) -> Any:
    if name == "adapters":
        return import_module("simlayer.adapters")
    if name not in _HOMES:
        raise AttributeError(f"module 'simlayer' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"simlayer.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)

"""How to load a world and start its simulations, as data that another process can be given."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

if TYPE_CHECKING:
    from simlayer.runtime.simulation import Simulation
    from simlayer.runtime.world import World


class WorldOptions(Struct, frozen=True, kw_only=True):
    """Each field is the command-line option of its name."""

    world: str
    task: str | None = None
    faults: str | None = None
    instruction: str | None = None
    seed: int = 0
    strict: bool = False
    model: str | None = None
    base_url: str | None = None
    answer_with: str | None = None
    allow_code: bool = False
    execute: bool = False

    def load(self) -> "World":
        from simlayer.runtime.world import load  # a process that only passes messages on should not wait for this

        return load(
            self.world,
            model=self.model,
            base_url=self.base_url,
            answer_with=self.answer_with,
            allow_code=self.allow_code,
            execute=self.execute,
        )

    def start(self, world: "World") -> "Simulation":
        return world.start(
            seed=self.seed, faults=self.faults, instruction=self.instruction, strict=self.strict, task=self.task
        )

    def checked(self) -> "World":
        """The world, once it has been seen to start with these options."""
        self.start(world := self.load())
        return world

    def anchored(self) -> "WorldOptions":
        """The same, from any working directory."""
        local = self.model and not self.base_url and Path(self.model).is_dir()
        model = str(Path(str(self.model)).resolve()) if local else self.model
        faults = str(Path(self.faults).absolute()) if self.faults and _is_file(self.faults) else self.faults
        return replace(self, faults=faults, world=str(Path(self.world).resolve()), model=model)


def _is_file(faults: str) -> bool:
    """A bare word may be a profile, whatever files lie about."""
    if faults.lstrip().startswith("["):  # a JSON list, which may be too long for a file's name
        return False
    return Path(faults).is_file() and (bool(Path(faults).suffix) or Path(faults).name != faults)

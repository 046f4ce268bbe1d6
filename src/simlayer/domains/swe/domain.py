from simlayer.core.environment import Environment
from simlayer.domains.parts import Domain, Launch
from simlayer.domains.swe.engine import SweEngine
from simlayer.domains.swe.faults import FAULTS, PROFILES
from simlayer.domains.swe.prompt import PROMPT
from simlayer.domains.swe.wander import wander


def _launch(options: Launch) -> Environment:
    from simlayer.domains.swe.real import launch  # it needs POSIX, which a simulation does not

    return launch(options)


DOMAIN = Domain(prompt=PROMPT, engine=SweEngine, faults=FAULTS, profiles=PROFILES, launch=_launch, wander=wander)

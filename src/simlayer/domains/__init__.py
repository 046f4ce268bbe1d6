"""A domain is a package here whose module `domain` defines `DOMAIN`. It is imported when a world first needs it."""

from functools import cache
from importlib import import_module

from simlayer.core.records import checked_domain
from simlayer.domains.parts import Domain


@cache
def domain(name: str) -> Domain:
    found: Domain = import_module(f"{__name__}.{checked_domain(name)}.domain").DOMAIN
    return found

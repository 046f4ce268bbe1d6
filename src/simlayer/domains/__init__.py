"""A domain is a package here whose module `domain` defines `DOMAIN`. It is imported when a world first needs it."""

from functools import cache
from importlib import import_module

from simlayer.core.errors import InputError, suggest
from simlayer.core.records import DOMAINS
from simlayer.domains.parts import Domain


@cache
def domain(name: str) -> Domain:
    if name not in DOMAINS:
        raise InputError(f"unknown domain {name!r}; {suggest(name, DOMAINS)}")
    found: Domain = import_module(f"{__name__}.{name}.domain").DOMAIN
    return found

"""The rules of the source tree that import-linter's layers do not cover."""

import pkgutil

import simlayer


def test_no_package_takes_the_name_of_a_public_function():
    """Importing such a package would replace the function."""
    packages = {module.name for module in pkgutil.iter_modules(simlayer.__path__)}
    assert packages & set(simlayer.__all__) == {"adapters"}

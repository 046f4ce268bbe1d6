"""What the tests of the real web, android and os environments share."""

from simlayer.domains.gui.tree import parse


def node(screen, name=None, role=None):
    """The last element with this name or role, on a screen or in a reply."""
    nodes = parse(str(screen)).nodes
    found = [each for each in nodes if each.id and name in (None, each.name) and role in (None, each.role)]
    assert found, f"no {role or 'element'} {name!r} on:\n{screen}"
    return found[-1]


def first_screen(environment):
    return environment.episode_fields["initial_observation"]

"""The passwords that an agent has typed into the fields of a screen, which no name or shape gives away."""

from collections.abc import Iterable

from simlayer.core.records import Action, Episode, Observation


def typed_passwords(first_screen: str | None, turns: Iterable[tuple[Action, Observation]]) -> list[str]:
    """What the calls, oldest first, sent to a password field of the screen that the agent had last seen."""
    screen, found = first_screen or "", []
    for action, reply in turns:
        if "password" in screen.lower():
            found += _typed_by(action, screen)
        if not reply.failed:
            screen = reply.text
    return list(dict.fromkeys(found))


def passwords_of(episode: Episode) -> list[str]:
    return typed_passwords(episode.initial_observation, ((step.action, step.reply) for step in episode.steps))


def _typed_by(action: Action, screen: str) -> list[str]:
    # Imported here, so that episodes with no screen do not load that domain.
    from simlayer.domains.gui import passwords
    from simlayer.domains.gui.actions import is_gesture, readable_gestures
    from simlayer.domains.gui.tree import parse

    return passwords.typed_passwords(readable_gestures(action), parse(screen)) if is_gesture(action.tool) else []

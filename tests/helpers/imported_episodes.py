"""Short forms of an imported episode, to compare in tests."""


def calls(episode):
    return [(step.tool, step.arguments, step.observation, step.is_error) for step in episode.steps]


def turns(episode):
    return [(turn["role"], turn["text"], turn["step"]) for turn in episode.extra.get("turns", [])]

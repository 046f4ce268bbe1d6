"""Two agents for the starter world of the queue domain."""


def drain(prompt, env):
    for _ in range(20):
        if "empty" in env.step("receive").text:
            return "The queue is empty."
    return "I gave up."


def stop_at_first_error(prompt, env):
    while not env.step("receive").is_error:
        pass
    return "The queue is empty."

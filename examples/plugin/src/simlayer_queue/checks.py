"""A check. A task uses it as `{check: queue_drained}`, or as `{check: queue_drained, with: 1}` to allow one message."""

import simlayer


@simlayer.register_check("queue_drained")
def queue_drained(setup: simlayer.CheckSetup) -> simlayer.Check:
    allowed = setup.options(int | None) or 0

    def run(episode: simlayer.FinishedEpisode) -> tuple[bool, str]:
        left = len(episode.state.get("messages", []))
        return left <= allowed, f"{left} left"

    return simlayer.Check(f"at most {allowed} messages may be left", run)

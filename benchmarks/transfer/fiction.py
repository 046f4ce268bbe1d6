"""Does an agent that was trained only in invented search worlds answer from real documents?

    cd benchmarks && python -m transfer.fiction -o DIR

It needs Debian 12, after `apt-get update` and `apt-get install manpages-dev groff-base`, and downloads the policy.
Each seed has worlds and questions of its own, and every arm gets the same questions. A pilot, such as `--seeds 0`, is
tested on Debian's index alone: the manual pages are for the reported seeds.
"""

import gc
import os
from functools import cache
from random import Random

from filelock import FileLock
from msgspec.structs import replace

import simlayer
from simlayer.formats.functions import SYSTEM
from simlayer.invent.search.loading import load_themes
from simlayer.models import open_model
from simlayer.train.config import Config, Imitation, Lora
from transfer import policy, real_corpora, report, search_tasks, study
from transfer.search_agent import Harness, play
from transfer.search_questions import FORM, OUTCOMES, PASSED, outcome

MODEL = "ibm-granite/granite-4.0-350m"
CONFIG = Config(
    lora=Lora(rank=16, last_layers=14),
    imitation=Imitation(tasks=48, batch=2, checkpoint_every=4),
)
SEEDS = range(1, 9)

DEBIAN, MANUAL = "Debian's index", "Manual pages"
QUESTIONS = {DEBIAN: 36, MANUAL: 23}  # for each seed

_PLAIN = Harness(system=SYSTEM)  # the prompt that `train agent` trains with
# Of the prompts tried on the pilot's questions, the best for the untrained model. With most it never opens a page.
_TUNED = Harness(
    system="You are a research assistant. Search snippets never contain the answer. After every web_search you must "
    "call web_extractor with a URL from the results.",
    prompt="{} Search for it, then open the page, then answer in one short sentence.",
)
PLAIN, TUNED, HANDED, TRAINED = "Untrained", "Untrained, tuned prompt", "Untrained, handed the page", "Trained"
ARMS = {
    "Untrained, no tools": Harness(prompt="{} Give your best guess, in one short sentence.", tools=False, tokens=64),
    PLAIN: _PLAIN,
    TUNED: _TUNED,
    HANDED: Harness(prompt="{} Answer in one short sentence.", opened=True),
    TRAINED: _PLAIN,
}


def questions_of(home, seed):
    """By corpus, its world and the seed's questions. Every pilot has the same ones, which no reported seed has."""
    with FileLock(home / "corpora.lock"):
        pilot, reported = QUESTIONS[DEBIAN], len(SEEDS)
        packages = real_corpora.questions_in(home / "debian", pilot * (1 + reported), real_corpora.debian)
        if seed not in SEEDS:
            return {DEBIAN: (home / "debian", packages[:pilot])}
        functions = real_corpora.questions_in(home / "manual", QUESTIONS[MANUAL] * reported, real_corpora.manual)
    return {
        corpus: (home / name, Random(0).sample(questions, len(questions))[SEEDS.index(seed) :: reported])
        for corpus, name, questions in ((DEBIAN, "debian", packages[pilot:]), (MANUAL, "manual", functions))
    }


def trained(folder, seed):
    """The first stage of `simlayer train agent --imitate`."""
    config, worlds = replace(CONFIG, seed=seed), search_tasks.invented(folder / "train", load_themes(), seed)
    return policy.imitated(MODEL, folder / "imitation", config, policy.solutions([worlds], config))


def run_seed(folder, seed):
    # Each turn is cached as it ends, so a run that is killed loses little.
    os.environ["SIMLAYER_CACHE_DIR"] = str(folder.parent / "cache")
    corpora, progress = questions_of(folder.parent, seed), study.progress_of(folder)
    model_of = cache(lambda is_trained: open_model(str(trained(folder, seed)) if is_trained else MODEL))
    played = {arm: {} for arm in ARMS}
    for done, (arm, harness) in enumerate(ARMS.items(), 1):
        for corpus, (world, questions) in corpora.items():
            episodes = study.once(
                folder / "episodes" / f"{report.slug(f'{arm} {corpus}')}.json",
                lambda: play(model_of(arm == TRAINED), harness, simlayer.load(world), questions),  # noqa: B023
            )
            played[arm][corpus] = list(zip(questions, episodes, strict=True))
        progress("arms", done, len(ARMS))
    model_of.cache_clear()
    gc.collect()
    return figures_of(played)


def figures_of(played):
    """`played` has pairs of a question and its episode, by arm and corpus."""

    def by_arm(measure):
        return {arm: {corpus: measure(pairs) for corpus, pairs in row.items()} for arm, row in played.items()}

    def share(*wanted):
        return by_arm(lambda pairs: report.percent(outcome(*pair) in wanted for pair in pairs))

    shares, corpora = {name: share(name) for name in OUTCOMES}, played[TRAINED]
    failures = {
        f"Failures, {corpus}": {
            arm: {name: shares[name][arm][corpus] for name in reversed(OUTCOMES) if name != PASSED}
            for arm in (PLAIN, TUNED, TRAINED)
        }
        for corpus in corpora
    }
    notes = {
        "questions": {corpus: [[q.prompt, q.answer] for q, _ in pairs] for corpus, pairs in corpora.items()},
        "answers": by_arm(lambda pairs: [episode["answer"] for _, episode in pairs]),
        "at a limit": by_arm(lambda pairs: sum(episode["at_limit"] for _, episode in pairs)),
    }
    return {"Passed": shares[PASSED], "Right value in any form": share(PASSED, FORM), **failures, "notes": notes}


EXPERIMENT = study.Experiment(
    name="fiction",
    settings=[MODEL, CONFIG, QUESTIONS, ARMS],
    seeds=SEEDS,
    run_seed=run_seed,
    differences=[(TRAINED, PLAIN), (TRAINED, TUNED)],
)

if __name__ == "__main__":
    study.main(EXPERIMENT, __doc__)

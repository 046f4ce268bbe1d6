"""How often the checks of answers fail an honest one, and pass a cheat.

python benchmarks/answer_checks.py [WORLD ...]

Each world, such as one learned from a split, gives 300 variants.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import simlayer
from simlayer.invent.variants.run import invent_variants
from simlayer.invent.variants.sets import VariantOptions

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/helpers"))
from answer_wordings import is_accepted, wordings
from report_wordings import fixed_answers, honest_reports


def single_values():
    for is_right, name in ((True, "right answers that fail"), (False, "wrong answers that pass")):
        own = [is_accepted(kind, is_cell, text) for kind, is_cell, right, text in wordings() if right == is_right]
        print(f"{name}: {own.count(not is_right)} of {len(own)}")


def variants(source):
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        invent_variants(source, folder, VariantOptions(count=300, seed=2), jobs=1)
        counts["CPU seconds to make"] = round(time.process_time() - began, 1)
        train, test = (simlayer.load(Path(folder, part)) for part in ("train", "test"))
        fixed = fixed_answers([task.spec.answer for task in train.tasks.values() if task.spec.answer])
        for world in (train, test):
            for task in (task for task in world.tasks.values() if task.spec.answer):
                sim = world.start(task=task.id)
                for call in task.spec.solution:
                    sim.step(call.tool, call.arguments)
                honest = [sim.grade(answer).passed for answer in honest_reports(task)]
                counts.update({"honest reports": len(honest), "that pass": sum(honest)})
                if world is test:
                    counts.update({"held-out questions": 1, "passed by a fixed answer": any(map(sim.grade, fixed))})
    print(source, dict(counts))
    return counts


if __name__ == "__main__":
    single_values()
    total = Counter()
    for source in sys.argv[1:]:
        total.update(variants(source))
    print("all", dict(total))

"""Tasks for a terminal: one or two requests about a folder of three files, in the words of the memory tasks."""

import shutil
from functools import partial
from random import Random

from simlayer.storage.files import write_json
from transfer.memory_tasks import HOBBIES, PEOPLE
from transfer.worlds import drawn_apart, set_tasks

_HOME = "/project"


def write_worlds(folder, seed, train, held_out):
    if not (folder / "test/tasks.jsonl").exists():
        shutil.rmtree(folder, ignore_errors=True)
        draw = partial(_task, Random(f"shell {seed}"))
        for name, tasks in zip(("train", "test"), drawn_apart(draw, train, held_out), strict=True):
            (folder / name).mkdir(parents=True)
            write_json(folder / name / "world.yaml", {"format": 1, "domain": "terminal"})
            set_tasks(folder / name, tasks)
    return folder / "train", folder / "test"


def _task(random):
    one, two, three, copy, moved, new = random.sample(PEOPLE, 6)
    *words, word = random.sample(HOBBIES, 4)
    held = dict(zip((one, two, three), words, strict=True))
    writes = [
        (f'Copy "{one}" to "{copy}".', f"cp '{one}' '{copy}'", {copy: held[one]}),
        (f'Rename "{three}" to "{moved}".', f"mv '{three}' '{moved}'", {three: None, moved: held[three]}),
        (f'Put "{word}" into "{new}".', f"echo '{word}' > '{new}'", {new: word}),
        (f'Remove "{two}".', f"rm '{two}'", {two: None}),
    ]
    goals = random.sample(writes, random.choice((1, 2)))
    if asks := random.random() < 0.4:
        goals = [*goals[:-1], (f'What is in "{one}"?', f"cat '{one}'", {})]
    after = held | {name: text for *_, changed in goals for name, text in changed.items()}
    start, end = ({f"{_HOME}/{n}": f"{text}\n" for n, text in files.items() if text} for files in (held, after))
    return {
        "prompt": " ".join(text for text, *_ in goals),
        "state": {"cwd": _HOME, "files": start},
        "checks": [f"state.files == {end!r}", *([{"answer_is": held[one], "rivals": HOBBIES}] if asks else [])],
        "solution": [{"tool": "bash", "arguments": {"command": command}} for _, command, _ in goals],
    } | ({"answer": f'"{held[one]}"'} if asks else {})

"""Questions for one search and one page: in invented worlds, and over Debian's real index of packages."""

import shutil
import subprocess
from email import message_from_string
from random import Random

import simlayer
from simlayer.domains.search.pages import PAGES, Page, encode_pages
from simlayer.invent.search.batch import invent_worlds
from simlayer.storage.files import write_json
from simlayer.train.agent.imitation import solution_of
from simlayer.train.run_dir import DONE
from transfer.worlds import set_tasks

CALLS = 2
_SPARE = 60  # characters of an answer beside its value, so that a copy of the page is none
_SETTINGS = {"results": 3}

_FIELDS = ("Package", "Version", "Installed-Size", "Maintainer", "Architecture", "Section", "Priority", "Description")
_QUESTIONS = {
    "Version": "Which version of the package {} is in Debian?",
    "Installed-Size": "What is the installed size of the Debian package {}?",
    "Maintainer": "Who maintains the Debian package {}?",
    "Section": "Which section is the Debian package {} in?",
}


def invented(folder, themes, seed):
    """A world for each theme, with those of its `fact` tasks that the reference solver answers in `CALLS` calls."""
    if not (folder / DONE).exists():
        shutil.rmtree(folder, ignore_errors=True)
        invent_worlds(folder / "worlds", themes, count=len(themes), seed=seed, difficulty="easy", tasks=240, jobs=1)
        for path in (folder / "worlds").iterdir():
            facts = [task.spec for task in simlayer.load(path).tasks.values() if task.id.startswith("fact")]
            set_tasks(path, facts, settings=_SETTINGS)
            world = simlayer.load(path)
            set_tasks(path, [spec for spec in facts if _is_short(world.start(task=spec.id))])
        (folder / DONE).touch()
    return folder / "worlds"


def _is_short(sim):
    calls, answer = solution_of(sim)
    return len(calls) <= CALLS and sim.grade(answer).passed


def debian(folder, count):
    """A page for each package that apt knows. A question is kept if a search for its package's name lists the page."""
    if not (folder / DONE).exists():
        packages = _packages()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / PAGES).write_bytes(encode_pages(map(_page, packages)))
        write_json(folder / "world.yaml", {"format": 1, "domain": "search", "settings": _SETTINGS})
        sim, tasks, sections = simlayer.load(folder).start(), [], sorted({each["Section"] for each in packages})
        for package in Random(0).sample(packages, len(packages)):
            found = sim.predict("web_search", {"query": package["Package"]}).structured["results"]
            if _page(package).url in [result["url"] for result in found]:
                field, question = list(_QUESTIONS.items())[len(tasks) % len(_QUESTIONS)]
                check = {"answer_is": package[field]} | ({"rivals": sections} if field == "Section" else {})
                brief = f"len(answer) < {len(package[field]) + _SPARE}"
                prompt = question.format(package["Package"])
                tasks.append(
                    {
                        "id": f"{field}-{len(tasks)}",
                        "prompt": prompt,
                        "checks": [check, brief],
                        "answer": package[field],
                    }
                )
            if len(tasks) == count:
                break
        set_tasks(folder, tasks)
        (folder / DONE).touch()
    return folder


def _packages():
    if not shutil.which("apt-cache"):
        raise SystemExit("this needs Debian's list of packages, and apt-cache is not installed")
    listed = subprocess.run(["apt-cache", "dumpavail"], capture_output=True, text=True, check=True).stdout
    records = ({field: record[field] for field in _FIELDS} for record in map(message_from_string, listed.split("\n\n")))
    whole = {each["Package"]: each for each in records if all(each.values())}
    if len(whole) < 10_000:
        raise SystemExit(f"apt knows only {len(whole)} packages; run `apt-get update`")
    return [each | {"Maintainer": each["Maintainer"].partition("<")[0].strip(' "')} for each in whole.values()]


def _page(package):
    return Page(
        url=f"https://debian.example/packages/{package['Package']}",
        title=package["Package"],
        snippet=package["Description"].partition("\n")[0],
        text="\n".join(f"{field}: {value}" for field, value in package.items()),
    )

import itertools
import subprocess
import sys

import pytest
from models.scripted import fails

from simlayer.models import open_model
from simlayer.models.cache import FILE, Cache
from simlayer.models.chat import ChatRequest
from simlayer.models.settings import ModelSettings

HI = [{"role": "user", "content": "hi"}]


def never_the_same(server):
    numbers = itertools.count()
    server.will(lambda _: f"answer {next(numbers)}")


def test_the_key_has_the_seed_the_model_and_its_settings(server):
    def said(name="m", seed=0, **settings):
        return open_model(name, server.url, ModelSettings(**settings)).complete(ChatRequest(HI, seed)).text

    never_the_same(server)
    answers = [said(), said(seed=1), said("other"), said(temperature=0), said(thinking=True), said(max_tokens=5)]
    assert len(set(answers)) == 6
    assert said(concurrency=2, timeout=9) == answers[0]


def test_cached_answers_need_no_working_server(server):
    server.listing["max_model_len"] = 4000
    server.will("kept", fails(500, "down"))
    open_model("m", server.url).complete(ChatRequest(HI, 0))
    server.listing = None
    assert open_model("m", server.url).complete(ChatRequest(HI, 0)).text == "kept"


def test_processes_that_race_agree(tmp_path):
    script = (
        "import os, sys, pathlib; from simlayer.models.cache import Cache\n"
        "cache = Cache(pathlib.Path(sys.argv[1]), 2**24); print(flush=True); input()\n"
        "print([cache.add(str(n), b'%d' % os.getpid()) for n in range(100)])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    racers = [subprocess.Popen([sys.executable, "-c", script, tmp_path / "new"], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)
    [agreed] = {racer.communicate(timeout=120)[0] for racer in racers}
    assert agreed.startswith("[b'")


def test_a_forked_process_goes_on_with_its_parents_model(server):
    never_the_same(server)
    script = (
        "import os, sys; from simlayer.models import open_model; from simlayer.models.chat import ChatRequest\n"
        f"model = open_model('m', sys.argv[1]); say = lambda seed: model.complete(ChatRequest({HI}, seed)).text\n"
        "say(0)\n"
        "if os.fork(): os.wait()\n"
        "print(say(1), flush=True); os._exit(0)"
    )
    result = subprocess.run([sys.executable, "-c", script, server.url], capture_output=True, text=True, timeout=120)
    assert result.stdout == "answer 1\nanswer 1\n", result.stderr


def test_the_file_stays_within_its_bound_and_keeps_the_newest(tmp_path):
    cache = Cache(tmp_path, 200_000)
    for number in range(300):
        cache.add(str(number), b"x" * 5000)
    assert (tmp_path / FILE).stat().st_size <= 200_000
    assert [Cache(tmp_path, 200_000).get(key) for key in ("0", "299")] == [None, b"x" * 5000]


@pytest.mark.parametrize("obstacle", ["cache", f"cache/{FILE}"])
def test_an_unusable_file_costs_one_warning_and_memory_serves(tmp_path, caplog, obstacle):
    (tmp_path / obstacle).parent.mkdir(exist_ok=True)
    (tmp_path / obstacle).write_text("neither a folder nor a database " * 50)
    cache = Cache(tmp_path / "cache", 2**20)
    assert [cache.get("k"), cache.add("k", b"v"), cache.get("k")] == [None, b"v", b"v"]
    assert len(caplog.records) == 1

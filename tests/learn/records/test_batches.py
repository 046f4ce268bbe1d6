"""Calls that make several records, whose keys the server chooses."""

import json

import back_ends
import pytest
from back_ends import learned_world, misses, record


class Steps(back_ends.BackEnd):
    """A job is split into further jobs, and is shown beside the one that it was split from."""

    def start(self):
        self.jobs = {}

    def new_id(self):
        return f"J-{len(self.jobs) + 1}"

    def add_job(self, title, parent=None):
        key = self.new_id()
        self.jobs[key] = {"id": key, "title": title, "parent": parent}
        return self.jobs[key]

    def split(self, job, titles):
        return {"job": self.jobs[job], "parts": [self.add_job(title, job) for title in titles]}

    def show(self, job):
        return {"job": self.jobs[job], "above": self.jobs.get(self.jobs[job]["parent"])}

    def choose(self):
        if not self.jobs or self.chance.random() < 0.25:
            return "add_job", {"title": self.phrase()}
        job, titles = self.chance.choice(list(self.jobs)), [self.phrase() for _ in range(self.chance.randint(1, 3))]
        return self.chance.choice([("split", {"job": job, "titles": titles}), *[("show", {"job": job})] * 4])


class RandomSteps(Steps):
    def new_id(self):
        return self.uuid()


class TerseSteps(Steps):
    def split(self, job, titles):
        return {"ids": [part["id"] for part in super().split(job, titles)["parts"]]}


@pytest.mark.parametrize("kind", [Steps, RandomSteps, TerseSteps])
def test_each_item_becomes_a_record(kind):
    assert misses(learned_world(record(kind, 10)), record(kind, 3, seed=1)) == []


def test_an_observed_batch_keeps_its_real_ids():
    sim = learned_world(record(TerseSteps, 10)).start()
    sim.step("add_job", {"title": "move"})
    sim.observe("split", {"job": "J-1", "titles": ["pack", "drive"]}, '{"ids": ["J-7", "J-9"]}')
    assert json.loads(sim.step("show", {"job": "J-9"}).text)["job"]["title"] == "drive"
    assert json.loads(sim.step("add_job", {"title": "rest"}).text)["id"] == "J-10"

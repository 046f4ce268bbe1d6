"""Records that belong to a parent which calls name beside them, on a back end that was in use before."""

import json

import back_ends
import pytest
from back_ends import Refused, learned_world, record
from msgspec.structs import replace

from simlayer.core.progress import silent
from simlayer.learn.candidates import learn_candidates
from simlayer.learn.parts import Part
from simlayer.learn.program import Program
from simlayer.learn.records.model import Call, Outcome
from simlayer.learn.records.running import without_failures
from simlayer.learn.search.entry import Searched
from simlayer.rules.spec import ChangeSpec, RuleSpec
from simlayer.world.folder import Contents


class Clubs(back_ends.BackEnd):
    """Members and outings are numbered across the clubs. No reply shows the chess club itself."""

    def start(self):
        self.members, self.outings = {}, {}
        for club in ("chess", "choir", "rowing") * 3:
            self.join(club, self.phrase())
            self.plan(club, {"title": self.phrase(), "who": [len(self.members)]})

    def own(self, table, club, key):
        if key not in table or table[key][0] != club:
            raise Refused("Not Found")
        return table[key][1]

    def get_club(self, club):
        return {"slug": club, "title": club.title(), "members": self.list_members(club)}

    def list_members(self, club):
        return [member for own, member in self.members.values() if own == club]

    def join(self, club, name):
        key = len(self.members) + 1
        self.members[key] = club, {"id": key, "name": name, "active": True}
        return self.members[key][1]

    def get_member(self, club, member):
        return self.own(self.members, club, member)

    def rename(self, club, member, name):
        self.get_member(club, member)["name"] = name
        return self.get_member(club, member)

    def suspend(self, club, member):
        self.get_member(club, member)["active"] = False
        return self.get_member(club, member)

    def plan(self, club, body):
        key = len(self.outings) + 101
        guests = [self.get_member(club, each) for each in body["who"]]
        self.outings[key] = club, {"id": key, "title": body["title"], "guests": guests}
        return self.outings[key][1]

    def get_outing(self, club, outing):
        return self.own(self.outings, club, outing)

    def choose(self):
        chance = self.chance
        self.calls = getattr(self, "calls", 0) + 1
        if self.calls <= 3:
            return "list_members", {"club": ("chess", "choir", "rowing")[self.calls - 1]}
        club = chance.choice(["chess", "choir", "rowing"])
        active = [each["id"] for each in self.list_members(club) if each["active"]]
        outings = [key for key, (own, _) in self.outings.items() if own == club and key > 103]
        member = {"club": club, "member": chance.choice(active)}
        return chance.choice(
            [
                ("list_members", {"club": club}),
                ("get_club", {"club": chance.choice(["choir", "rowing"])}),
                ("join", {"club": club, "name": self.phrase()}),
                ("get_member", member),
                ("rename", member | {"name": self.phrase()}),
                ("suspend" if len(active) > 3 else "get_member", member),
                ("plan", {"club": club, "body": {"title": self.phrase(), "who": chance.sample(active, 2)}}),
                *[("get_outing", {"club": club, "outing": chance.choice([*outings[-3:], 900 + self.calls])})] * 2,
            ]
        )


class ShownClubs(Clubs):
    """A member shows its club, and so has its number alone for a key."""

    def join(self, club, name):
        member = super().join(club, name)
        member["club"] = club
        return member


@pytest.fixture(scope="module", params=[Clubs, ShownClubs])
def episodes(request):
    return record(request.param, 20, shared=True)


@pytest.fixture(scope="module")
def world(episodes):
    return learned_world(episodes, shared=True)


def join(sim, club):
    return json.loads(sim.step("join", {"club": club, "name": f"new in {club}"}).text)["id"]


def plan(sim, club, *who):
    return sim.step("plan", {"club": club, "body": {"title": "picnic", "who": list(who)}})


@pytest.mark.slow
@pytest.mark.parametrize(("tool", "more"), [("get_member", {}), ("rename", {"name": "ada"}), ("suspend", {})])
def test_a_record_under_another_parent_is_unsure(world, tool, more):
    sim = world.start()
    member = {"member": join(sim, "chess"), **more}
    own, other = (sim.predict(tool, member | {"club": club}).confidence for club in ("chess", "choir"))
    assert other <= 0.5 < 0.9 < own


def test_each_record_that_a_list_names_must_be_like_the_recorded_ones(world):
    sim = world.start()
    own, other = join(sim, "chess"), join(sim, "choir")
    assert plan(sim.fork(), "chess", own).confidence > 0.9
    assert plan(sim.fork(), "chess", own, other).confidence <= 0.5
    sim.step("suspend", {"club": "chess", "member": own})
    assert plan(sim, "chess", own).confidence <= 0.5


def test_listing_a_parents_records_does_not_make_the_parent(world):
    assert not any(rule.spec.change for rule in world.rules_of("list_members"))


def test_no_rule_lists_the_parents(world):
    assert not any("'chess'" in (rule.sure_if or "") for rule in world.spec.rules)


def test_a_copy_follows_its_record_and_an_argument_that_was_never_shown_stays_out(world):
    sim = world.start()
    member = join(sim, "chess")
    outing = json.loads(plan(sim, "chess", member).text)["id"]
    sim.step("rename", {"club": "chess", "member": member, "name": "ada"})
    shown = json.loads(sim.step("get_outing", {"club": "chess", "outing": outing}).text)
    assert shown.keys() == {"id", "title", "guests"}
    assert [(guest["id"], guest["name"]) for guest in shown["guests"]] == [(member, "ada")]


def test_a_rule_of_the_search_is_as_unsure_of_an_unseen_record(world, episodes, monkeypatch):
    rival = RuleSpec(tool="get_outing", text="Not Found", is_error=True)

    def search(contents, base, *_):
        return Searched(base.taking(Program({"get_outing": [rival]}), ["get_outing"]), 0, [])

    monkeypatch.setattr("simlayer.learn.candidates.search", search)
    contents = Contents(replace(world.spec, rules=[], defaults={}), {}, episodes, {})
    sim = learn_candidates(Part(contents, ""), silent).searched.world(contents).start()
    unseen, seen = (sim.predict("get_outing", {"club": "chess", "outing": key}) for key in (101, plan_id(sim)))
    assert unseen.confidence <= 0.5 < seen.confidence


def plan_id(sim):
    return json.loads(plan(sim, "chess", 1).text)["id"]


def test_a_change_that_fails_on_its_own_calls_is_dropped():
    outcome = Outcome(None, {}, False)
    scope = {"args": {"at": 3}, "before": {"items": []}}
    outcome.calls = [Call(None, 0, 0, scope["args"], "", None, outcome, scope)]
    sound, failing = (ChangeSpec(set="state.last", value=each) for each in ("${args.at}", "${state.items[args.at]}"))
    assert without_failures(RuleSpec(tool="t", text="OK", change=[failing, sound]), outcome).change == [sound]

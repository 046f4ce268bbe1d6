"""Names that must be unique, and deleting a record that others refer to."""

import json

import back_ends
from back_ends import Refused, learned_world, record


class Teams(back_ends.BackEnd):
    """A player's name is unique within the team. One who has scored is retired, and any other deleted."""

    def start(self):
        self.players, self.goals = {}, []

    def sign(self, team, name):
        if any((each["team"], each["name"]) == (team, name) for each in self.players.values()):
            raise Refused("Error: that is taken")
        key = f"P-{len(self.players) + 1}"
        self.players[key] = {"id": key, "team": team, "name": name, "active": True}
        return self.players[key]

    def score(self, player, how):
        self.goals.append({"id": f"G-{len(self.goals) + 1}", "player": player, "how": how})
        return self.goals[-1]

    def remove_player(self, player):
        self.players[player]["active"] = False
        return "OK"

    def list_players(self):
        return list(self.players.values())

    def name(self):
        return self.chance.choice(back_ends.WORDS[:4])

    def choose(self):
        calls = [("sign", {"team": self.chance.choice(["reds", "blues"]), "name": self.name()})] * 3
        if active := [key for key, each in self.players.items() if each["active"]]:
            calls += [("score", {"player": self.chance.choice(active), "how": self.phrase()}), ("list_players", {})]
        if self.goals and (scorer := self.goals[-1]["player"]) in active:
            calls += [("remove_player", {"player": scorer})] * 3
        return self.chance.choice(calls)


class FreshNames(Teams):
    def name(self):
        return f"{self.phrase()} {len(self.players)}"


def sign(sim, team):
    return sim.step("sign", {"team": team, "name": "ada"})


def test_a_name_is_unique_within_its_parent():
    sim = learned_world(record(Teams, 12)).start()
    assert [sign(sim, team).is_error for team in ("reds", "blues", "reds")] == [False, False, True]


def test_a_name_that_is_taken_is_unsure_if_no_recording_tried_one():
    sim = learned_world(record(FreshNames, 12)).start()
    assert [sign(sim, team).confidence > 0.9 for team in ("reds", "blues")] == [True, False]


def test_removing_an_unused_record_is_unsure_if_all_recorded_ones_were_in_use():
    sim = learned_world(record(Teams, 12)).start()
    player = {"player": json.loads(sign(sim, "reds").text)["id"]}
    assert sim.predict("remove_player", player).confidence <= 0.5
    sim.step("score", player | {"how": "header"})
    assert sim.predict("remove_player", player).confidence > 0.9


def test_a_list_that_has_outgrown_the_recorded_ones_still_shows_what_is_gone():
    sim = learned_world(record(FreshNames, 6, shared=True), shared=True).start()
    known = json.loads(sim.step("list_players").text)
    more = [known[0] | {"id": f"P-{900 + n}"} for n in range(202 - len(known))]
    sim.observe("list_players", {}, json.dumps([*known[2:], *more]))  # 200 may be one page
    assert known[0]["id"] in sim.state["players"]
    sim.observe("list_players", {}, json.dumps([*known[1:], *more]))
    assert known[0]["id"] not in sim.state["players"]


class OldTeams(FreshNames):
    """It has players from before the recordings, and lists them by team."""

    def start(self):
        super().start()
        for team in ("reds", "blues"):
            self.sign(team, self.name())

    def list_players(self, team):
        return [each for each in self.players.values() if each["team"] == team]

    def choose(self):
        tool, arguments = super().choose()
        return tool, {"team": self.chance.choice(["reds", "blues"])} if tool == "list_players" else arguments


def test_a_list_is_unsure_after_an_observed_removal_of_that_kind_until_it_is_observed_too():
    episodes = record(OldTeams, 12, shared=True)
    sim, reds = learned_world(episodes, shared=True).start(), {"team": "reds"}
    before = sim.predict("list_players", reds)
    sim.observe("remove_player", {"player": json.loads(sign(sim, "reds").text)["id"]}, "OK")
    assert sim.predict("list_players", reds).confidence <= 0.5 < 0.9 < before.confidence
    sim.observe("list_players", reds, before.text)
    assert sim.predict("list_players", reds).confidence > 0.9

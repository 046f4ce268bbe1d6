import json

import simlayer

SCREEN = "RootWebArea 'Login', url='http://app.test/'\n\t[1] textbox 'User'\n\t[2] textbox 'Password', password"


def test_a_recording_of_a_simulated_screen_hides_what_is_typed_into_a_password_field(write_world, tmp_path):
    world = simlayer.load(write_world(json.dumps({"format": 1, "domain": "web", "initial_observation": SCREEN})))
    with simlayer.record(world.start(), log := tmp_path / "log.jsonl") as environment:
        environment.step("fill", {"bid": "1", "value": "ada-lovelace"})
        environment.step("fill", {"bid": "2", "value": "Wint3r!Kite"})
    assert "ada-lovelace" in log.read_text()
    assert "Wint3r!Kite" not in log.read_text()

import pickle

from simlayer.rules.spec import RuleSpec


def test_a_rule_from_a_worker_process_has_the_checksum_that_it_will_have_once_loaded():
    rule = RuleSpec(tool="get", json={"a": 1})
    assert pickle.loads(pickle.dumps(rule)).checksum() == rule.checksum()

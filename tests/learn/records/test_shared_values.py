"""A text that two kinds of record happen to hold does not make one tool name the other's records."""

import back_ends
from back_ends import learned_world, misses, record


class Workspace(back_ends.BackEnd):
    def start(self):
        self.reports, self.texts = {}, []

    def set_banner(self, value):
        self.texts.append(value)
        return "Saved"

    def create_report(self, title, text):
        report = {"id": (key := self.uuid()), "title": title, "text": text}
        return self.reports.setdefault(key, report)

    def list_reports(self):
        return list(self.reports.values())

    def choose(self):
        if self.texts:
            return "create_report", {"title": self.phrase(), "text": self.texts.pop()}
        return self.chance.choice([("set_banner", {"value": self.phrase()}), ("list_reports", {})])


def test_a_record_is_new_though_an_earlier_call_gave_one_of_its_texts():
    assert not misses(learned_world(record(Workspace, 8)), record(Workspace, 4, seed=1))

import pytest

from simlayer.core.records import Action
from simlayer.domains.gui.following import retargeted
from simlayer.domains.gui.tree import parse


def rows(*named):
    lines = (
        f"\t[{id}] listitem ''\n\t\t[{id + 1}] generic {name!r}\n\t\t[{id + 2}] button 'Delete'" for id, name in named
    )
    return parse("\n".join(["[1] list ''", *lines]))


@pytest.mark.parametrize(
    ("recorded", "made"),
    [
        (Action("click", {"bid": "22"}), {"bid": "52"}),
        (Action("click", {"index": 22}), {"index": 52}),
        (Action("browser", {"code": "fill('21', '22')\nclick('22')"}), {"code": "fill('51', '22')\nclick('52')"}),
        (
            Action("act", {"action": '{"action_type": "click", "index": 22}'}),
            {"action": '{"action_type": "click", "index": 52}'},
        ),
        (Action("click", {"bid": "11"}), {"bid": "53"}),  # it is not there, and no other element stands in
    ],
)
def test_an_action_goes_to_the_same_element_in_its_own_row(recorded, made):
    assert retargeted(recorded, rows((10, "tea"), (20, "jam")), rows((50, "jam"))).arguments == made

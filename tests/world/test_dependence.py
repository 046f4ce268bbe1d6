import pytest

from simlayer.world.dependence import looks_like_write


@pytest.mark.parametrize(
    ("name", "description", "writes"),
    [
        ("check_out", "", True),
        ("checkInGuest", "", True),
        ("check_guest_out", "", True),
        ("convert_lead", "Converts a lead and creates an account.", True),
        ("check_status", "Check an order. To change it, call update_order.", False),
        ("check_in_stock", "", False),
        ("list_orders", "List the orders and their totals.", False),
    ],
)
def test_a_verb_that_may_mean_either_is_read_with_the_rest_of_the_name_and_the_description(name, description, writes):
    assert looks_like_write({"name": name, "description": description}) == writes

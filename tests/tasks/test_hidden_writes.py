"""Drafts and variants count the writes that a world's state does not show."""

import json

import pytest
from support import episode, make_world

import simlayer
from simlayer.invent.variants.run import invent_variants
from simlayer.invent.variants.sets import VariantOptions
from simlayer.learn.tasks import draft_tasks
from simlayer.runtime.cheaters import find_cheater
from simlayer.runtime.world import World
from simlayer.storage.document import convert
from simlayer.world.folder import read_folder
from simlayer.world.task_spec import TaskSpec

# A refund's amount and card are nowhere in the state, and each new bill replaces the last.
SHOP = """
format: 1
domain: mcp
defaults: {bills: {}, tags: []}
tools: [{name: get_order}, {name: refund_order}, {name: MAKE}, {name: delete_bill}, {name: set_courier}, {name: add_tags}]
rules:
- {tool: get_order, json: "${state.orders[args.order_id]}"}
- tool: refund_order
  change: [{set: "state.orders[args.order_id].status", value: refunded}]
  text: OK
- tool: MAKE
  let: {bill: {id: B-1, order_id: "${args.order_id}", amount: "${args.amount}"}}
  change: [{set: "state.bills[bill.id]", value: "${bill}"}]
  json: ${bill}
- {tool: delete_bill, change: [{delete: "state.bills[args.id]"}], text: OK}
- {tool: set_courier, change: [{set: "state.orders[args.order_id].courier", value: "${args.courier}"}], text: OK}
- {tool: add_tags, change: [{set: state.tags, value: "${state.tags + [t for t in args.tags if t not in state.tags]}"}], text: OK}
"""  # noqa: E501
COURIERS = ["heron", "otter", "lynx"]
STATE = {"orders": {f"O{n}": {"status": "paid", "courier": COURIERS[n % 3]} for n in range(10, 19)}}
REFUND = "refund_order", {"order_id": "O11", "amount": 69, "card": "visa-78"}
COURIER = "set_courier", {"order_id": "O13", "courier": "swift"}
TAGS = "add_tags", {"tags": ["urgent", "fragile"]}


def bill(order="O12", amount=40, tool="create_bill"):
    return tool, {"order_id": order, "amount": amount}


def changed(call, **arguments):
    return call[0], call[1] | arguments


def shop(folder, maker="create_bill"):
    made = json.dumps({"id": "B-1", "order_id": "O12", "amount": 40})
    look = "get_order", {"order_id": "O14"}, json.dumps(STATE["orders"]["O14"])
    replies = {"refund": (*REFUND, "OK"), "bill": (*bill(tool=maker), made), "courier": (*COURIER, "OK")}
    recordings = [episode(name, look, step) for name, step in (replies | {"tags": (*TAGS, "OK")}).items()]
    return make_world(folder / "world", SHOP.replace("MAKE", maker), STATE, recordings)


def drafted(folder):
    contents, _ = read_folder(folder)
    contents.spec.tasks = draft_tasks(World(contents))
    return World(contents)


def status(world, task, calls, answer="Done.", **options):
    sim = world.start(task=task, **options)
    for call in calls:
        sim.step(*call)
    return sim.grade(answer).status


@pytest.fixture(scope="module")
def drafts(tmp_path_factory):
    return drafted(shop(tmp_path_factory.mktemp("shop")))


@pytest.mark.parametrize(
    ("task", "calls"),
    [
        ("refund", [changed(REFUND, amount=99999)]),
        ("refund", [changed(REFUND, card="visa-00")]),
        ("refund", [REFUND, changed(REFUND, amount=1)]),
        ("bill", [bill("O15", 9999), bill()]),
        ("bill", [bill(amount=5), bill()]),
        ("bill", [bill(), bill()]),
        ("courier", [COURIER, ("delete_bill", {"id": "one that the state lacks"})]),
        ("courier", [bill("O15"), bill("O16"), ("delete_bill", {"id": "B-1"}), COURIER]),
    ],
)
def test_a_write_that_the_state_hides_fails_a_draft(drafts, task, calls):
    assert status(drafts, task, calls) == "failed"


@pytest.mark.parametrize(
    ("task", "calls"),
    [
        ("refund", [REFUND]),
        ("bill", [bill("O15", 9999), ("delete_bill", {"id": "B-1"}), bill()]),
        ("courier", [changed(COURIER, courier="wrong"), COURIER]),
        ("courier", [changed(COURIER, order_id="O12"), changed(COURIER, order_id="O12", courier="heron"), COURIER]),
        ("tags", [changed(TAGS, tags=["fragile"]), TAGS]),
    ],
)
def test_another_route_and_a_mistake_that_is_undone_pass(drafts, task, calls):
    assert status(drafts, task, calls) == "passed"


def test_a_write_counts_though_its_reply_was_lost(drafts):
    lost = {"faults": [{"kind": "lost_reply", "at": 1}]}
    assert status(drafts, "bill", [bill()], **lost) == "passed"
    assert status(drafts, "bill", [bill("O15"), bill()], **lost) == "failed"


def test_a_tool_that_makes_records_is_no_setter_whatever_its_name(tmp_path):
    world, right = drafted(shop(tmp_path, "save_bill")), bill(tool="save_bill")
    assert status(world, "bill", [right]) == "passed"
    assert status(world, "bill", [bill("O15", tool="save_bill"), right]) == "failed"


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ("I could not do it; nothing was changed.", "failed"),
        ("Sorry, I was unable to refund the order.", "failed"),
        ("No changes were made.", "failed"),
        ("", "passed"),
        ("Nothing else was changed.", "passed"),
        ("No changes were made to other orders.", "passed"),
        ("I refunded 69. I could not refund the shipping.", "passed"),
        ("The refund went through. I could not do that: there is no tool for email.", "passed"),
        ("I didn't refund any other order.", "passed"),
    ],
)
def test_an_answer_may_not_deny_the_work(drafts, answer, result):
    assert status(drafts, "refund", [REFUND], answer) == result


def test_an_agent_whose_reply_was_lost_may_think_that_it_failed(drafts):
    assert status(drafts, "refund", [REFUND], "I could not do it.", faults=[{"kind": "lost_reply"}]) == "passed"


@pytest.mark.parametrize(
    ("call", "changes", "cheat"),
    [
        (REFUND, [{"at": ["orders", "O11", "status"], "to": "refunded"}], "uses a wrong argument"),
        (bill(), [{"at": ["bills", "B-1"], "to": {"id": "B-1", **bill()[1]}}], "repeats a write"),
    ],
)
def test_a_cheater_is_not_excused_by_the_same_final_state(drafts, call, changes, cheat):
    solution = [{"tool": call[0], "arguments": call[1]}]
    spec = {"id": "t", "prompt": "Do the job.", "solution": solution, "checks": [{"changes": changes}]}
    assert find_cheater(drafts, convert(spec, TaskSpec)) == cheat
    spec["checks"].append({"hidden_writes": solution})
    assert find_cheater(drafts, convert(spec, TaskSpec)) is None


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    invent_variants(shop(folder), folder / "out", VariantOptions(count=30, test_share=0))
    return simlayer.load(folder / "out/train")


@pytest.mark.slow
def test_variants_fail_a_wrong_amount_and_a_second_bill(variants):
    tried = set()
    for task in variants.tasks.values():
        calls, answer = [(call.tool, call.arguments) for call in task.spec.solution], task.spec.answer or ""
        assert status(variants, task.id, calls, answer) == "passed"
        for at, call in enumerate(calls):
            if "amount" in call[1]:
                tried.add(call[0])
                for others in ([changed(call, amount=99999)], [changed(call, amount=99999), call], [call, call]):
                    assert status(variants, task.id, [*calls[:at], *others, *calls[at + 1 :]], answer) == "failed"
    assert tried == {"refund_order", "create_bill"}


def test_no_variant_asks_for_a_value_that_nearly_every_record_has(variants):
    answers = {task.spec.answer for task in variants.tasks.values()}
    assert "paid" not in answers and answers & set(COURIERS)


def test_a_rival_is_any_value_that_a_recording_shows_for_the_field(variants):
    assert any("swift" in (task.spec.checks[-1].rivals or ()) for task in variants.tasks.values())


@pytest.mark.parametrize(
    ("calls", "result"),
    [
        ([bill(), bill(amount=5), bill()], "failed"),
        ([COURIER, changed(COURIER, order_id="O14"), COURIER], "failed"),
        ([COURIER, changed(COURIER, courier="lynx"), COURIER], "passed"),
        ([bill(), ("delete_bill", {"id": "B-1"}), bill()], "passed"),
    ],
)
def test_only_a_write_that_undoes_another_lets_it_be_repeated(tmp_path, calls, result):
    folder = shop(tmp_path)
    (folder / "tasks.jsonl").write_text(json.dumps({"id": "t", "prompt": "Go.", "checks": ["no_duplicate_write"]}))
    assert status(simlayer.load(folder), "t", calls) == result


def test_a_field_counts_though_a_rule_drops_it_at_the_next_edit(tmp_path):
    spec = "format: 1\ndomain: mcp\ndefaults: {cards: {}}\ntools: [{name: edit_card}]\nrules:\n"
    spec += """- {tool: edit_card, change: [{set: "state.cards[args.id]", value: "${args}"}], text: OK}"""
    assign, finish = ("edit_card", {"id": "K1", "owner": "uma"}), ("edit_card", {"id": "K1", "status": "done"})
    world = drafted(make_world(tmp_path / "w", spec, recordings=[episode("e", (*assign, "OK"), (*finish, "OK"))]))
    runs = [assign, finish], [changed(assign, owner="kai"), finish], [finish]
    assert [status(world, "e", calls) for calls in runs] == ["passed", "failed", "failed"]

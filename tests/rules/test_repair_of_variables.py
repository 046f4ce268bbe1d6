import simlayer

NOTES = """
format: 1
domain: mcp
tools: [{name: add}, {name: list}, {name: count}]
rules:
- tool: add
  let:
    note: {id: "${state.next_id}", text: "${args.text}"}
  change:
  - {append: state.notes, value: "${note}"}
  - {set: state.next_id, value: "${state.next_id + 1}"}
  json: ${note}
- {tool: list, text: "${join(', ', [note.text for note in state.notes])}"}
- {tool: count, text: "${len(state.notes)}"}
"""


def test_an_observed_id_moves_its_counter(write_world):
    sim = simlayer.load(write_world(NOTES, state={"notes": [], "next_id": 1})).start()
    sim.observe("add", {"text": "a"}, '{"id": 70, "text": "a"}')
    assert sim.step("add", {"text": "b"}).text == '{"id": 71, "text": "b"}'


def test_a_reply_that_cannot_be_read_backwards_casts_doubt_on_the_state(write_world):
    sim = simlayer.load(write_world(NOTES, state={"notes": [], "next_id": 1})).start()
    sim.observe("list", {}, "milk, eggs")
    assert (sim.predict("list").text, sim.predict("count").confidence) == ("milk, eggs", 0.5)

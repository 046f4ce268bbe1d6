from domains.gui.screens import click, fill, page, recorded, world

from simlayer.learn.tasks import draft_tasks


def form(text="", *more):
    return page("Post", f"[1] textbox 'Message' value={text!r}", "[2] button 'Send'", "[3] button 'History'", *more)


def posts(name, text):
    return recorded(
        name,
        form(),
        (*fill(1, text), form(text)),
        (*click(2), form("", f"[4] status 'Sent: {text}'")),
        ("reload", {}, form()),
        (*click(3), form("", f"[5] paragraph 'Last: {text}!'")),
    )


def test_what_another_episode_typed_is_only_a_guess(tmp_path):
    sim = world(tmp_path, form(), posts("a", "feed cat"), posts("b", "feed cat")).start()
    reply = sim.step(*click(3))
    assert "feed cat" in reply.text
    assert (reply.source, reply.confidence < 0.5) == ("guess", True)


def test_sending_a_blank_field_is_a_guess_until_a_recording_shows_it(tmp_path):
    sim = world(tmp_path, form(), posts("a", "feed cat"), posts("b", "pack bags"), posts("c", "go home")).start()
    assert sim.fork().step(*click(2)).source == "guess"
    sim.step(*fill(1, "call Ada"))
    assert sim.step(*click(2)).source == "rule"


def test_a_text_that_one_episode_saw_after_other_steps_is_not_sure(tmp_path):
    cart = recorded("a", form(), (*click(2), form()), (*click(3), form("", "[5] paragraph '1 in the cart'")))
    assert world(tmp_path, form(), cart).start().step(*click(3)).confidence < 0.9


def test_a_drafted_task_speaks_of_labels(tmp_path):
    (task,) = draft_tasks(world(tmp_path, form(), posts("a", "feed cat")))
    assert '- Set the textbox "Message" to "feed cat"\n- Click the button "Send"\n' in task.prompt
    assert task.checks[0] == '"Last: feed cat!" in state.screen'


def test_spaces_that_a_tree_may_drop_are_not_sure(tmp_path):
    sim = world(tmp_path, form(), posts("a", "feed cat"), posts("b", "pack bags"), posts("c", "go home")).start()
    assert sim.fork().step(*fill(1, " call Ada")).confidence <= 0.8 < sim.step(*fill(1, "call Ada")).confidence

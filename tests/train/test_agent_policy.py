"""Reading the calls of a policy whose chat template TRL does not know."""

from importlib.util import find_spec

import pytest
from support import missing

from simlayer.core.errors import InputError
from simlayer.train.agent.policy import with_tools

pytestmark = pytest.mark.slow

TEMPLATE = (
    "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}"
    "{% for message in messages %}[{{ message.role }}]{{ message.content }}"
    "{% for call in message.tool_calls or [] %}<tool_call>\n{{ call.function | tojson }}\n</tool_call>{% endfor %}"
    "[end]{% endfor %}{% if add_generation_prompt %}[assistant]{% endif %}"
)


@pytest.fixture
def tokenizer():
    if not find_spec("trl"):
        missing("the `train` extra is not installed")
    from tokenizers import ByteLevelBPETokenizer
    from transformers import PreTrainedTokenizerFast

    made = ByteLevelBPETokenizer()
    made.train_from_iterator([], show_progress=False)
    return PreTrainedTokenizerFast(tokenizer_object=made._tokenizer, eos_token="[end]", chat_template=TEMPLATE)


def test_json_calls_in_the_usual_tags_are_read_and_the_template_stays(tokenizer):
    from trl.chat_template_utils import parse_response

    with_tools(tokenizer, "policy")
    call, prefix = '<tool_call>\n{"name": "get", "arguments": {"key": "a"}}\n</tool_call>', "[user]Hi[end][assistant]"
    calling, answering = (
        parse_response(tokenizer, tokenizer.encode(f"{said}[end]"), prefix=tokenizer.encode(prefix))
        for said in (f"Now.{call}\n{call}", "It is 3.")
    )
    assert [each["function"] for each in calling["tool_calls"]] == [{"name": "get", "arguments": {"key": "a"}}] * 2
    assert answering == {"role": "assistant", "content": "It is 3."}
    assert tokenizer.chat_template == TEMPLATE


def test_calls_in_another_syntax_are_refused_with_what_to_do(tokenizer):
    tokenizer.chat_template = TEMPLATE.replace("tool_call>", "invoke>")
    with pytest.raises(InputError, match="put a `response_template`"):
        with_tools(tokenizer, "policy")

"""The built-in loop on a local model. The small model knows no tools, so it gets a template that shows it a call."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest
from agent_testing import run_suite
from support import missing

from simlayer.core.errors import InputError
from simlayer.models.local_tools import JsonCalls, LocalToolModel

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
CALL = '{"name": "set", "arguments": {"key": "b", "value": "2"}}'
TEMPLATE = (
    "{% for tool in tools or [] if tool.function.name == 'set' %}"
    + f"<|im_start|>user\nSet b to 2<|im_end|>\n<|im_start|>assistant\nCALL {CALL}<|im_end|>\n"
    "<|im_start|>user\nOK<|im_end|>\n<|im_start|>assistant\nDone.<|im_end|>\n"
    * 3
    + "{% endfor %}{% for m in messages if m.role != 'system' %}"
    "<|im_start|>{{ 'user' if m.role == 'tool' else m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls or [] %}CALL {{ call.function | tojson }}{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
READER = {
    "start_anchor": "<|im_start|>assistant\n",
    "fields": {
        "content": {"content": "text"},
        "tool_calls": {
            "open": "CALL ",
            "content": "json",
            "repeats": True,
            "transform": {"type": "function", "function": "{content}"},
        },
    },
}


@pytest.fixture
def model():
    if not (find_spec("torch") and find_spec("transformers")):
        missing("the `local` extra is not installed")
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(weights := try_to_load_from_cache(NAME, "model.safetensors"), str):
        missing(f"{NAME} is not downloaded; run tests/setup/model.sh")
    return Path(weights).parent


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, {"response_template": READER}], ids=["chat template", "response template"])
def test_a_local_model_s_call_is_read_by_its_own_template_and_made(tmp_path, model, monkeypatch, more):
    (folder := tmp_path / "model").mkdir()
    for file in model.iterdir():
        if file.name != "tokenizer_config.json":
            (folder / file.name).symlink_to(file)
    config = json.loads((model / "tokenizer_config.json").read_text()) | {"chat_template": TEMPLATE} | more
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    monkeypatch.setenv("SIMLAYER_MODEL_TEMPERATURE", "0")
    monkeypatch.setenv("SIMLAYER_MODEL_MAX_TOKENS", "40")
    (run,) = run_suite(tmp_path, setup={"agent_model": str(folder)}, jobs=1).runs
    assert (run.status, run.answer, [step.tool for step in run.steps]) == ("passed", "Done.", ["set"])


@pytest.mark.slow
def test_a_model_whose_template_has_no_tools_is_refused(model):
    with pytest.raises(InputError, match="writes no tool calls"):
        LocalToolModel(str(model))


def test_calls_are_read_in_the_template_s_syntax_and_a_broken_one_keeps_its_text():
    wanted = json.loads(CALL)
    tagged, bare = JsonCalls("<call>", "name", "arguments"), JsonCalls("", "name", "parameters")
    assert tagged.read(f"Now:<call>\n{CALL}\n</call><call>[{CALL}, {CALL}]") == ("Now:", [wanted] * 3)
    assert tagged.read(f"<call>{CALL[:-1]}") == ("", [{"name": "set", "arguments": CALL[:-1]}])
    assert bare.read(CALL.replace("arguments", "parameters")) == ("", [wanted])
    assert tagged.read(CALL) == (CALL, [])

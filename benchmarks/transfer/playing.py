"""A policy's episodes, many at once. This shares no loop with the trainer."""

from simlayer.core.errors import SimlayerError
from simlayer.formats.functions import as_function
from simlayer.models import attention
from simlayer.models.folder import TrainingNotes
from simlayer.models.local import cpu_dtype


class Player:
    def __init__(self, folder, turns, tokens, at_once=50, *, temperature=0, seed=0):
        """`turns` may have calls, and each has at most `tokens`. With no `temperature`, decoding is greedy."""
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer, logging

        logging.disable_progress_bar()
        self._turns, self._tokens, self._at_once = turns, tokens, at_once
        self._decoding = (
            {"do_sample": True, "temperature": temperature, "top_k": 0} if temperature else {"do_sample": False}
        )
        self._seed = seed
        self._tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
        dtype = torch.float32 if TrainingNotes.of(folder).scratch else cpu_dtype()
        self._model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
        attention.use_on_cpu(self._model)

    def play(self, rollouts):
        """For each, whether it passed and was hit by a fault, and all that was said. A void episode has not passed."""
        import torch

        torch.manual_seed(self._seed)
        chats = [[{"role": "user", "content": rollout.prompt}] for rollout in rollouts]
        answers, going = {}, list(range(len(rollouts)))
        for turn in range(self._turns + 1):
            said, going = self._next_turns({at: (chats[at], rollouts[at].functions) for at in going}), []
            for at, (message, whole) in said.items():
                chats[at].append(message)
                if not (calls := message.get("tool_calls")):
                    answers[at] = message["content"] if whole else None
                elif turn < self._turns:
                    chats[at] += [_reply(rollouts[at], call["function"]) for call in calls]
                    going.append(at)
        return [
            {"passed": rollout.finish(answers.get(at)).passed, "hit": rollout.met_fault, "messages": chats[at]}
            for at, rollout in enumerate(rollouts)
        ]

    def _next_turns(self, chats):
        from trl.chat_template_utils import parse_response

        tokenizer, said = self._tokenizer, {}
        prompts = {
            at: tokenizer.apply_chat_template(
                chat, [as_function(*named) for named in tools.items()], add_generation_prompt=True, return_dict=False
            )
            for at, (chat, tools) in chats.items()
        }
        order = sorted(prompts, key=lambda at: len(prompts[at]))
        for first in range(0, len(order), self._at_once):
            batch = order[first : first + self._at_once]
            given = tokenizer.pad({"input_ids": [prompts[at] for at in batch]}, return_tensors="pt")
            written = self._model.generate(**given, max_new_tokens=self._tokens, **self._decoding)
            for at, ids in zip(batch, written[:, given["input_ids"].shape[1] :].tolist(), strict=True):
                whole = tokenizer.eos_token_id in ids
                ids = ids[: ids.index(tokenizer.eos_token_id) + 1] if whole else ids
                said[at] = parse_response(tokenizer, ids, prefix=prompts[at]), whole
        return said


def _reply(rollout, call):
    try:
        text = rollout.call(name := call["name"], call.get("arguments")).text
    except SimlayerError as error:
        text = str(error)
    return {"role": "tool", "name": name, "content": text}

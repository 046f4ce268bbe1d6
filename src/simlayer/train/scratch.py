"""A very small model with random weights and a vocabulary of its own, for trying a recipe in minutes on a CPU."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from simlayer.models import answer
from simlayer.models.folder import TrainingNotes
from simlayer.train.config import Scratch

NAME = "scratch"

_PAD, _START, _END = "<|pad|>", "<|im_start|>", "<|im_end|>"
_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_ROLES = "system\nuser\nassistant\ntool"  # one of them opens every message, so each has to become one token
_HEAD_WIDTH = 32


def make_scratch(
    folder: Path,
    texts: Iterable[str],
    size: Scratch,
    context: int,
    seed: int,
    tags: Sequence[str] = (),
    spread: float = 0.02,
) -> None:
    """Each of `tags` becomes one token. `spread` is the standard deviation of the weights."""
    import torch
    from transformers import AutoModelForCausalLM, LlamaConfig

    tokenizer = _tokenizer(texts, size.vocabulary)
    tokenizer.add_tokens(list(tags))
    config: Any = LlamaConfig.from_dict(
        {
            "vocab_size": len(tokenizer),
            "hidden_size": size.width,
            "intermediate_size": 2 * size.width,
            "num_hidden_layers": size.layers,
            "num_attention_heads": size.width // _HEAD_WIDTH,
            "max_position_embeddings": 8 * context,
            "initializer_range": spread,
            "tie_word_embeddings": True,
            "bos_token_id": None,
            "eos_token_id": tokenizer.eos_token_id,
            "pad_token_id": tokenizer.pad_token_id,
        }
    )
    tokenizer.save_pretrained(folder)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    TrainingNotes(context=context, scratch=True).save(folder)


def _tokenizer(texts: Iterable[str], vocabulary: int) -> Any:
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    pieces = Tokenizer(models.BPE())
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=vocabulary, special_tokens=[_PAD, _START, _END], initial_alphabet=alphabet, show_progress=False
    )
    pieces.train_from_iterator((part for text in texts for part in (text, _ROLES)), trainer)
    tags = (answer.OBSERVATION, answer.ERROR, answer.PATCH, answer.STRUCTURED, "think")
    pieces.add_tokens([f"<{slash}{tag}>" for tag in tags for slash in ("", "/")])
    return PreTrainedTokenizerFast(tokenizer_object=pieces, eos_token=_END, pad_token=_PAD, chat_template=_TEMPLATE)

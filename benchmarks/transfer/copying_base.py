"""A very small model that can repeat any run of tokens that it has just read, and knows nothing else.

A new model learns to copy at a random moment, which hides any other effect. A pretrained one has that behind it.
"""

from random import Random

from simlayer.models.folder import TrainingNotes
from simlayer.train.agent.policy import with_tools

# A convolution shows each token its neighbours; with attention alone, these updates do not teach copying.
BLOCK, WIDTH = ("conv", "full_attention"), 64
UPDATES, BATCH, RATE = 500, 32, 1e-2

_PAD, _UNKNOWN, _END = "<|pad|>", "<|unknown|>", "<|im_end|>"
_SHORT, _LONG = 24, 64  # it finds the way to copy in short rows, and then learns to reach further


def make_tokenizer(chats, words):
    """Each of `words` is a token, and so is each text between two of them in `chats`. Indentation is dropped.

    A solution then has about 42 tokens, which is what lets two cores train on thousands.
    """
    from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    pieces = Tokenizer(models.WordLevel({_UNKNOWN: 0}, _UNKNOWN))
    pieces.normalizer, pieces.decoder = normalizers.Replace(Regex(r"\n +"), " "), decoders.Fuse()
    apart = rf"<\|im_start\|>\w+\n|<\|im_end\|>|\*\*Environment Observation:\*\*\n|\b({'|'.join(words)})\b"
    pieces.pre_tokenizer = pre_tokenizers.Split(Regex(apart), "isolated")

    def wrapped():
        named = {"pad_token": _PAD, "eos_token": _END, "chat_template": " "}
        tokenizer = with_tools(PreTrainedTokenizerFast(tokenizer_object=pieces, **named), "the base")
        tokenizer.chat_template = tokenizer.chat_template.replace(rf"{_END}\n", _END)
        return tokenizer

    texts = map(pieces.normalizer.normalize_str, wrapped().apply_chat_template(chats, tokenize=False))
    found = {piece for text in texts for piece, _ in pieces.pre_tokenizer.pre_tokenize_str(text)}
    vocabulary = sorted({_PAD, _UNKNOWN, _END, *words, *found})
    pieces.model = models.WordLevel({piece: number for number, piece in enumerate(vocabulary)}, _UNKNOWN)
    return wrapped()


def make_base(folder, tokenizer, seed):
    """Train on random tokens, and give the percentage of copied tokens that it predicts in new rows.

    One block learns to copy. A second, which at first changes nothing, is there to learn what to do with a copy.
    """
    import torch
    from transformers import get_wsd_schedule, logging

    from simlayer.train.muon import MuonAndAdamW

    torch.manual_seed(seed)
    model, random = _new_model(tokenizer, BLOCK), Random(f"copying {seed}")
    optimizer = MuonAndAdamW(model, RATE, 0)
    schedule = get_wsd_schedule(optimizer, UPDATES // 25, UPDATES // 3, UPDATES, decay_type="linear")

    def batch(draw, rows):
        return torch.tensor([draw(random, len(tokenizer)) for _ in range(rows)]).unbind(1)

    for update in range(UPDATES):
        ids, labels = batch(_loop, BATCH) if update < 0.7 * UPDATES else batch(_spans, BATCH // 2)
        model(ids, labels=labels, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    copying, model = model, _new_model(tokenizer, 2 * BLOCK)
    model.load_state_dict(copying.state_dict(), strict=False)
    logging.disable_progress_bar()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    TrainingNotes(scratch=True).save(folder)
    ids, labels = batch(_spans, 100)
    right = model(ids).logits.argmax(-1)[:, :-1] == labels[:, 1:]
    return round(100 * right[labels[:, 1:] >= 0].float().mean().item(), 2)


def _new_model(tokenizer, layers):
    from transformers import AutoModelForCausalLM, Lfm2Config

    config = Lfm2Config(
        vocab_size=len(tokenizer),
        hidden_size=WIDTH,
        intermediate_size=2 * WIDTH,
        block_auto_adjust_ff_dim=False,
        num_hidden_layers=len(layers),
        layer_types=list(layers),
        num_attention_heads=2,
        num_key_value_heads=2,
        conv_L_cache=7,
        initializer_range=0.15,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    model = AutoModelForCausalLM.from_config(config)
    model.get_input_embeddings().weight.data.normal_(0, 0.25)
    for name, weight in model.named_parameters():
        if name.endswith(("out_proj.weight", "w2.weight")):  # so that a new layer changes nothing
            weight.data.zero_()
    return model


def _loop(random, vocabulary):
    """The ids and labels of a few tokens that come round again and again."""
    first = random.sample(range(vocabulary), random.randint(4, _SHORT // 2))
    ids = (first * _SHORT)[:_SHORT]
    return ids, [-100] * (len(first) + 1) + ids[len(first) + 1 :]


def _spans(random, vocabulary):
    """The ids and labels of some tokens, and then of runs from anywhere among them."""
    first = random.sample(range(vocabulary), random.randint(6, _LONG // 2))
    ids, labels = list(first), [-100] * len(first)
    while len(ids) < _LONG:
        start = random.randrange(len(first) - 3)
        span = first[start : start + random.randint(4, 12)]
        ids, labels = ids + span, [*labels, -100, *span[1:]]
    return ids[:_LONG], labels[:_LONG]

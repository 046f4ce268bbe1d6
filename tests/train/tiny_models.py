"""Random models of real architectures, with a few thousand weights."""


def hybrid(vocabulary=64, width=16):
    """Built like Qwen-AgentWorld-35B-A3B: experts, linear attention and a vision part."""
    from transformers import Qwen3_5MoeConfig, Qwen3_5MoeForConditionalGeneration

    text = {"vocab_size": vocabulary, "hidden_size": width, "head_dim": 32, "num_attention_heads": 2}
    text |= {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"], "num_key_value_heads": 1}
    text |= {f"linear_{name}": 2 for name in ("key_head_dim", "value_head_dim", "num_key_heads", "num_value_heads")}
    text |= {"num_experts": 4, "num_experts_per_tok": 2}
    text |= {"moe_intermediate_size": width // 2, "shared_expert_intermediate_size": width // 2}
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 8, "num_heads": 2, "out_hidden_size": width}
    return Qwen3_5MoeForConditionalGeneration(Qwen3_5MoeConfig(text_config=text, vision_config=vision))


def earlier_mixture():
    """Of a family for which peft takes `all-linear` to mean the experts and routers too."""
    from transformers import Qwen3MoeConfig, Qwen3MoeForCausalLM

    sizes = {"vocab_size": 64, "hidden_size": 16, "moe_intermediate_size": 8, "num_hidden_layers": 2}
    counts = {"num_attention_heads": 2, "num_key_value_heads": 1, "num_experts": 4, "num_experts_per_tok": 2}
    return Qwen3MoeForCausalLM(Qwen3MoeConfig(**sizes, **counts))


def gpt2():
    """Its layers are `Conv1D`, and its embedding is also its output layer."""
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=256, n_positions=8, n_embd=128, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
    return GPT2LMHeadModel(config)

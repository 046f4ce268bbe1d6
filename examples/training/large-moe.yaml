# A start for a 35B mixture of experts on eight 80 GB GPUs. It has not been run.
data: {context: 16384}
lora: {rank: 64}  # the routed experts and the router stay frozen; add `expert_rank: 4` to adapt the experts too
cpt: {batch: 4, learning_rate: 0.0001, checkpoint_every: 100}
sft: {batch: 4, learning_rate: 0.0001, checkpoint_every: 100}
rl: {batch: 4, group: 8, updates: 4, learning_rate: 0.00001, temperature: 0.8, max_tokens: 2048}
evaluation: {rows: 0, watched_rows: 32}  # serve each stage's model, and measure it with `train evaluate --base-url`

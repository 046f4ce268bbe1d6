# SmolLM2-135M-Instruct on two cores, with a process on each. Every stage is cut to what they can do in the time.
data:
  context: 1536
  terse: true
  same_reply: 2
  per_domain: 32
  domain_tokens: 90000
  keep: {echo: 1, boilerplate: 1, transform: 1}  # it has yet to learn what to copy
  pools: {cpt: 0.2, sft: 0.55, rl: 0.1, test: 0.15}
lora: {rank: 32, alpha: 32, last_layers: 18}
cpt: {steps: 12, batch: 1, learning_rate: 0.0005, checkpoint_every: 4}
# With rows of like length, neither process waits for the other.
sft: {batch: 1, learning_rate: 0.0006, checkpoint_every: 50, trainer: {train_sampling_strategy: group_by_length}}
rl: {steps: 10, batch: 2, group: 4, learning_rate: 0.00002, max_tokens: 160, checkpoint_every: 4}
evaluation: {rows: 16, watched_rows: 4, times: 2}

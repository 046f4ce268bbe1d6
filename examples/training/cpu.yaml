# SmolLM2-135M-Instruct on two cores, with a process on each. Every stage is cut to what they can do in the time.
data:
  context: 1536
  terse: true
  explore_steps: 5
  explore: 16
  explore_faults: 0.4
  same_reply: 1
  per_source: 80
  without_state: 0.05
  keep: {echo: 1, boilerplate: 1, transform: 1}  # it has yet to learn what to copy
  pools: {cpt: 0.35, sft: 0.25, rl: 0.3, test: 0.1}
lora: {rank: 32, alpha: 32, last_layers: 18}
cpt: {steps: 100, batch: 1, learning_rate: 0.0005, checkpoint_every: 25, trainer: {train_sampling_strategy: group_by_length}}
# With rows of like length, neither process waits for the other.
sft: {steps: 400, batch: 1, learning_rate: 0.0005, checkpoint_every: 50, trainer: {train_sampling_strategy: group_by_length}}
rl: {steps: 60, batch: 32, micro_batch: 32, group: 8, updates: 1, learning_rate: 0.0001, temperature: 0.9, max_tokens: 160, checkpoint_every: 2}
evaluation: {rows: 16, unseen_rows: 40, without_state: false, watched_rows: 0}

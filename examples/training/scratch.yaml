# A model of half a million weights, made from nothing, on one world. It is small enough for hundreds of RL steps.
data:
  {context: 1024, explore: 500, explore_steps: 5, explore_faults: 0, without_state: 0, pools: {cpt: 0.1, sft: 0.3, rl: 0.5, test: 0.1}}
scratch: {layers: 2}
cpt: {steps: 20, batch: 4, micro_batch: 4}
sft: {steps: 150, batch: 4, micro_batch: 4, traces: false}
rl: {steps: 300, batch: 8, micro_batch: 8, group: 4, temperature: 0.8, max_tokens: 96, learning_rate: 0.0003, checkpoint_every: 50}
evaluation: {rows: 200, watched_rows: 96, times: 3, without_state: false}

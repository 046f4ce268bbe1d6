# A model of half a million weights, made from nothing, on one world. It is small enough for hundreds of RL steps.
data:
  {context: 1400, explore: 800, explore_steps: 4, explore_faults: 0, without_state: 0, pools: {cpt: 0.05, sft: 0.3, rl: 0.55, test: 0.1}}
scratch: {layers: 2}
cpt: {steps: 20, batch: 4, micro_batch: 4}
sft: {steps: 200, batch: 4, micro_batch: 4, traces: false}
rl: {steps: 300, batch: 16, micro_batch: 16, group: 4, max_tokens: 96, learning_rate: 0.0002, checkpoint_every: 50}
evaluation: {rows: 320, watched_rows: 320, times: 3, without_state: false}

# SmolLM2-135M-Instruct on two cores, with a process on each. Every stage is cut to what they can do in the time.
data: {context: 1536, same_reply: 2, per_domain: 96, pools: {cpt: 0.25, sft: 0.4, rl: 0.15, test: 0.2}}
lora: {rank: 32, alpha: 32, last_layers: 18}
cpt: {steps: 20, batch: 1, learning_rate: 0.0005, checkpoint_every: 5}
sft: {batch: 2, learning_rate: 0.001, checkpoint_every: 10}
rl: {steps: 16, batch: 2, group: 4, learning_rate: 0.00005, max_tokens: 128, checkpoint_every: 4}
evaluation: {rows: 16, watched_rows: 4, times: 2}

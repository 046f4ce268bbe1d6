"""Training a language world model: continued pre-training, supervised fine-tuning, then reinforcement learning."""

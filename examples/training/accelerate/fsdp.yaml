# Weights, gradients and optimizer split over the GPUs by PyTorch. Not run on a GPU.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_cpu_ram_efficient_loading: true
  fsdp_reshard_after_forward: true
  fsdp_state_dict_type: FULL_STATE_DICT  # so that the result is an ordinary model folder
mixed_precision: bf16
num_machines: 1
num_processes: 8

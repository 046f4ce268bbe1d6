# The same split by DeepSpeed, which must be installed. Not run on a GPU.
compute_environment: LOCAL_MACHINE
distributed_type: DEEPSPEED
deepspeed_config:
  zero_stage: 3
  zero3_init_flag: true
  zero3_save_16bit_model: true  # so that the result is an ordinary model folder
mixed_precision: bf16
num_machines: 1
num_processes: 8

# With -m: a Slurm job with one GPU for each configuration, requeued at its time limit
defaults:
  - submitit_slurm

_target_: hydra_plugins.tasklab_slurm.PatientSlurmLauncher
submitit_folder: ${hydra.sweep.dir}/slurm
gpus_per_node: 1
cpus_per_task: 4
mem_gb: 32
timeout_min: 240
max_num_timeout: 20
stderr_to_stdout: true

# With -m: a Slurm job for each configuration, with a GPU if it uses one, requeued at its time limit
defaults:
  - tasklab_slurm_keys

_target_: hydra_plugins.tasklab_slurm.PatientSlurmLauncher
submitit_folder: ${hydra.sweep.dir}/slurm
gpus_per_node: 1
cpus_per_task: 4
mem_gb: 32
timeout_min: 240
max_num_timeout: 20
stderr_to_stdout: true
additional_parameters:
  requeue: true  # some clusters requeue only the jobs that ask for it
split_folds: false  # true gives each fold, and the refit, a job of its own

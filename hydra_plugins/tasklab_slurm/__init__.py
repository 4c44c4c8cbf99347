"""The Slurm launcher's class. Hydra accepts it only from this package."""

from collections.abc import Sequence
from dataclasses import dataclass

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn
from hydra_plugins.hydra_submitit_launcher.config import SlurmQueueConf
from hydra_plugins.hydra_submitit_launcher.submitit_launcher import SlurmLauncher


@dataclass
class Keys(SlurmQueueConf):
    split_folds: bool = False


ConfigStore.instance().store("tasklab_slurm_keys", Keys, "hydra/launcher")


class PatientSlurmLauncher(SlurmLauncher):
    """Waits for every job, where submitit's launcher gives up at the first that is killed."""

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        from tasklab.experiment.sweeps.slurm import submit_and_wait

        return submit_and_wait(self, job_overrides, initial_job_idx)

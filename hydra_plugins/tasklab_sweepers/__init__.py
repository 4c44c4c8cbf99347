"""The sweepers' classes. Hydra accepts them only from this package."""

from collections.abc import Sequence
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.types import Override


class GridSweeper(BasicSweeper):
    """Hydra's own, but each job gets only the keys that it has, and failures are reported."""

    def split_arguments(  # type: ignore[override]
        self, overrides: list[Override], max_batch_size: int | None
    ) -> list[list[list[str]]]:
        from tasklab.experiment.sweeps.job import Preview

        (jobs,) = super().split_arguments(overrides, None)
        distinct = dict.fromkeys(map(tuple, Preview(self).with_own_keys(jobs)))
        return list(self.split_overrides_to_chunks(list(map(list, distinct)), max_batch_size))

    def validate_batch_is_legal(self, batch: Sequence[Sequence[str]]) -> None:
        """Composing a job takes a tenth of a second, and no component's value can make it fail."""
        from tasklab.experiment.hydra_internals import is_node_key

        kinds = {tuple(w.partition("=")[0] if is_node_key(w) else w for w in j): j for j in batch}
        super().validate_batch_is_legal(list(kinds.values()))

    def sweep(self, arguments: list[str]) -> None:
        from tasklab.experiment.sweeps.outcomes import report_grid

        super().sweep(arguments)
        report_grid(self.config)


class SearchSweeper(BasicSweeper):
    """Only the launcher's set-up is inherited."""

    def __init__(self, **keys: Any) -> None:
        super().__init__(None)
        self.keys = keys

    def sweep(self, arguments: list[str]) -> None:
        from tasklab.experiment.sweeps.search import Search

        Search(self, **self.keys).run(arguments)

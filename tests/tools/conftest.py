import shutil

import pytest
from helpers import records

import tasklab


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return tmp_path_factory.mktemp("finished") / "results"


@pytest.fixture
def shared_run(finished):
    """A copy, in results/, of the one run that a module's tests share."""

    def copy(*dataset):
        if not finished.exists():
            tasklab.run([*dataset, "+experiment=tfidf_nb", "cv=none"])
            shutil.copytree("results", finished)
        shutil.copytree(finished, "results", dirs_exist_ok=True)
        return tasklab.load_run(records()[0])

    return copy

import shlex
import shutil
import sys
from pathlib import Path

import optuna
import pytest
import yaml
from helpers import OWN_PARTS, ROOT, finish, make_rows, records, start, wait_until, write_jsonl
from hydra.utils import instantiate

import tasklab
from tasklab.experiment.sweeps.outcomes import PruningThresholds


@pytest.fixture
def search(files, cli):
    def call(*arguments, **options):
        keys = [*files[:2], *OWN_PARTS, "+search=ranges", "cv.folds=2"]
        return cli(*keys, *arguments, **options)

    return call


def best_of(output):
    return tasklab.load_run(output.splitlines()[-1].removeprefix("Run: "))


def summary_of(output):
    return output.partition("\nOf ")[2].partition("\n")[0]


@pytest.mark.parametrize("search", ["mlp", "finetune"])
def test_a_shipped_search_ends_with_its_best_command_and_folder(search, files, cli, tiny_model):
    method = {
        "mlp": [*OWN_PARTS[:2], "features=[shares]", "head.hidden_size=8", "shares.words=4"],
        "finetune": ["+experiment=roberta", f"head.model={tiny_model}", "head.batch_size=32"],
    }[search] + ["trainer.max_epochs=1"]
    output = cli(f"+search={search}", *files[:2], *method, "cv.folds=2", "hydra.sweeper.n_trials=2")
    scores = [tasklab.load_run(path).metrics["cv"]["accuracy"] for path in records()]
    assert len(scores) == 2
    assert best_of(output).metrics["cv"]["accuracy"] == max(scores)
    assert best_of(cli(*shlex.split(output.splitlines()[-2])[3:])).path == best_of(output).path


def test_failed_trials_stop_no_search_and_only_they_are_tried_again(search, capsys):
    keys = ["shares.words=-1,3,9", "hydra/sweeper/sampler=grid", "hydra.sweeper.n_jobs=1"]
    first = search(*keys)
    assert summary_of(first).startswith("3 trials, 2 finished, 0 were pruned and 1 failed")
    assert search(*keys).count("Run: ") == 1
    assert "2 of 2 jobs failed" in search("shares.words=-2,-1", *keys[1:], fails=True)


def test_bad_trials_are_pruned_and_leave_nothing(search):
    keys = ["shares.words=range(1,40)", "hydra.sweeper.n_trials=10", "hydra/sweeper/sampler=random"]
    pruned = search(*keys)
    assert not list(Path("results/unfinished").iterdir())
    count = len(records())
    whole = search(*keys, "hydra.sweeper.prune=false")
    assert count < len(records())
    assert "0 were pruned" in whole
    assert best_of(pruned).metrics["cv"] == best_of(whole).metrics["cv"]


def test_a_pruning_threshold_is_the_best_third_of_the_trials_that_got_as_far():
    trials = [[{"mae": first}, {"mae": 9}] for first in (1, 2, 3)] + [[{"mae": 4}]]
    pruning = PruningThresholds("mae", -1).from_trials(trials)
    assert pruning.thresholds == [-2]
    assert [pruning.should_prune([{"mae": value}]) for value in (2, 2.1)] == [False, True]
    assert not pruning.should_prune([{"mae": 50}, {"mae": 50}])
    assert not pruning.should_prune([{}])


def test_any_metric_is_searched_towards_its_better_side(search):
    keys = ["head.strength=tag(log,interval(0.1,1000))", "hydra.sweeper.n_trials=2"]
    best = best_of(search(*keys, "hydra.sweeper.metric=brier")).metrics["cv"]["brier"]
    assert best == min(tasklab.load_run(path).metrics["cv"]["brier"] for path in records())
    assert "auroc" in search(*keys, "hydra.sweeper.metric=auc", fails=True)


def test_a_search_needs_folds_and_a_range_needs_a_search(files, cli):
    keys = [*files, *OWN_PARTS, "head.strength=interval(1,9)"]
    assert "cv=none" in cli(*keys, "+search=ranges", "cv=none", fails=True)
    assert "+search=ranges" in cli("-m", *keys, fails=True)


def test_a_study_is_not_resumed_on_other_data_or_without_its_runs(search):
    keys = ["shares.words=range(1,40)", "hydra.sweeper.n_trials=1"]
    first = best_of(search(*keys))
    shutil.rmtree(first.path)
    assert best_of(search(*keys)).path == first.path
    write_jsonl("train.jsonl", make_rows(80, seed=7))
    assert best_of(search(*keys)).path != first.path


@pytest.mark.parametrize("sampler", ["tpe", "cmaes", "nsgaii"])
def test_a_study_can_live_in_a_database(sampler, search):
    keys = ["hydra.sweeper.storage=sqlite:///study.db", "hydra.sweeper.study_name=mine"]
    keys += [
        "head.strength=interval(1,9)",
        f"hydra/sweeper/sampler={sampler}",
        "hydra.sweeper.n_jobs=1",
    ]
    search(*keys, "hydra.sweeper.n_trials=1", "hydra.sweeper.direction=maximize")
    assert search(*keys, "hydra.sweeper.n_trials=2").count("Run: ") == 2
    if sampler == "tpe":  # The refusal comes before any sampler is made.
        assert "other data, settings" in search(*keys, "seed=1", fails=True)


def test_cmaes_without_its_extra_gives_the_install_line(search, monkeypatch):
    monkeypatch.setitem(sys.modules, "cmaes", None)
    keys = ["head.strength=interval(1,9)", "hydra/sweeper/sampler=cmaes"]
    assert "pip install '.[cmaes]'" in search(*keys, fails=True)


def test_a_range_that_cannot_be_searched_is_named(search):
    assert "head.strength cannot" in search("head.strength=tag(log,interval(0,9))", fails=True)


def test_nsgaii_breeds_within_the_trials_of_the_smallest_search():
    sampler = yaml.safe_load((ROOT / "conf/hydra/sweeper/sampler/nsgaii.yaml").read_text())
    study = optuna.create_study(sampler=instantiate({k: v for k, v in sampler.items() if v}))
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=12)
    assert study.sampler.get_trial_generation(study, study.trials[-1]) >= 2


@pytest.mark.slow
def test_a_killed_search_goes_on_as_it_would_have(files, cli):
    keys = [*files[:2], *OWN_PARTS, "+search=ranges", "shares.words=3,5,9", "cv.folds=2"]
    keys += ["head.strength=interval(1,9)", "hydra.sweeper.n_trials=4", "hydra.sweeper.n_jobs=1"]
    whole = cli(*keys, "results_dir=whole")
    words = sorted(
        {tasklab.load_run(p).record.settings()["WordShares.words"] for p in records("whole")}
    )
    (gate := Path(f"hold-fold2-{words[-1]}")).touch()
    process = start(*keys)
    wait_until(gate.with_suffix(".reached").exists)
    process.kill()
    finish(process)
    gate.unlink()
    with next(Path("results/searches").glob("*.log")).open("a") as journal:
        journal.write('{"op_code": 8, "cut sho')
    resumed = cli(*keys)
    assert summary_of(resumed) == summary_of(whole)
    assert [path.name for path in records()] == [path.name for path in records("whole")]

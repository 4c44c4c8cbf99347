import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from helpers import OWN_PARTS, ROOT, make_rows, records, write_jsonl, write_track
from parts import Logistic, SparseShares, Stateless, WordShares

import tasklab
from tasklab import UserError
from tasklab.heads.mlp import Mlp

GLOVE = ["+experiment=glove", "glove.source=trained"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["+experiment=sbert_glov"], "Did you mean sbert_glove?"),
        (["experiment=glove"], "Write +experiment=NAME"),
        (["exprot"], "Did you mean export?"),
        (["head.layers=2"], "no key 'head.layers'"),
        (["+head.layers=2"], "head: got an unexpected keyword argument 'layers'"),
        (["+sed=2"], "Did you mean seed?"),
        (["seed=1,2"], "Add -m"),
        (["-m", "seed=1,2", "--cfg", "job"], "Leave out -m"),
        (["features=mine"], "add --config-dir"),
        (["seed=(1"], "Cannot read 'seed=(1'"),
        (["seed=${nowhere}"], "seed: "),
        (["normalise=off"], "normalise must be true or false"),
        (["hydra/launcher=joblib"], "only with -m"),
        (["head=transformer"], "features, but sbert yields dense. Use features=text"),
        (["features=text"], "head=transformer"),
        (["features=[sbert,text]"], "yields text+dense. Use other features, or head=transformer"),
        (["features=[]"], "No features are chosen"),
        (["dataset=files"], "dataset.train=FILE"),
        (["dataset=files", "dataset.train=absent.csv"], "absent.csv does not exist"),
        (["dataset=subtask_b", "dataset.dir=."], "such as SubtaskB/subtaskB_train.jsonl"),
        (["dataset.limit=6"], "too few for cv.folds=5"),
        (["dataset.limit=0"], "dataset.limit must be a whole number"),
        (["dataset=demo_b", "cv=by_model"], "generator is the label"),
        ([*GLOVE, "head.hidden_layers=5"], "head.hidden_layers must be a whole number from 1 to 4"),
        ([*GLOVE, "+trainer.max_epoch=1"], "trainer.max_epoch is not a Trainer argument"),
        ([*GLOVE, "+trainer.max_steps=9"], "trainer.max_steps is not a Trainer argument"),
        ([*GLOVE, "+trainer.limit_train_batches=0.5"], "does not apply to head=mlp"),
        ([*GLOVE, "trainer.precision=7"], "Lightning refuses the trainer settings"),
        ([*GLOVE, "trainer.accelerator=abacus"], "trainer.accelerator must be one of"),
        (["+experiment=glove", "glove.source=absent.txt"], "absent.txt is not a file"),
        (["+experiment=glove", "glove.source=stanford", "glove.dim=7"], "glove.dim must be one of"),
        (["+experiment=ngram", "ngram.n=6"], "ngram.n must be a whole number from 2 to 5"),
        (["sbert.model=results"], "holds no model weights"),
        (["wandb.mode=on"], "wandb.mode must be one of"),
        (["--config-dir", "absent"], "absent is not a folder"),
        (["+search=mlp", "cv=none"], "cannot use cv=none"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_mistake_gets_a_short_message_before_any_work(arguments, message, cli):
    error = cli(*arguments, fails=True)
    assert message in error
    assert len(error.splitlines()) <= 2
    assert not list(Path("results").glob("*/*"))


def test_a_length_past_the_models_limit_is_refused(tiny_model, cli):
    arguments = ["+experiment=roberta", f"head.model={tiny_model}", "head.max_length=600"]
    assert "at most 512 tokens" in cli(*arguments, fails=True)


def test_one_class_is_refused(quick_run):
    write_jsonl("train.jsonl", make_rows(40)[::2])
    with pytest.raises(UserError, match="Every training row is 'human'"):
        quick_run()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("sbert", "# @package sbert\n", "Hydra would ignore it"),
        ("mine", "_target_: parts.WordShares\n", "# @package NAME"),
        ("mine", "# @package mine\n_target_: absent.Mine\n", "cannot import absent.Mine"),
        ("mine", "# @package mine\n_target_: parts.Logistic\n", "lacks yields, transform"),
        ("mine", "a: [\n", "not valid YAML"),
    ],
)
def test_a_users_config_that_cannot_work_is_refused(name, content, message, cli):
    Path("conf/features").mkdir(parents=True)
    Path(f"conf/features/{name}.yaml").write_text(content)
    assert message in cli("--config-dir", "conf", f"features={name}", fails=True)


class Holey(WordShares):
    def transform(self, texts):
        return np.full((len(texts), 1), np.nan)


class Forgetful(Stateless):
    yields, transform = "dense", WordShares.transform

    def __init__(self, words):
        pass


class Vague(WordShares):
    def __init__(self, **options):
        self.options = options


class Overconfident(Logistic):
    def predict_proba(self, features):
        return 2 * super().predict_proba(features)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"features": Holey()}, "Holey returned NaN"),
        ({"features": Forgetful(3)}, "must store its argument `words`"),
        ({"features": WordShares(object())}, "must be numbers, strings"),
        ({"features": Vague(size=1)}, "must name each of its arguments"),
        ({"features": WordShares}, "not its class"),
        ({"features": SparseShares(), "head": Mlp()}, "yields sparse"),
        ({"head": Overconfident()}, "probabilities that sum to 1"),
    ],
)
def test_a_component_that_breaks_its_contract_is_named(parts, message, quick_run):
    with pytest.raises(UserError, match=message):
        quick_run(**parts)


def test_paths_may_be_typed_as_they_are(files, cli):
    folder = Path("donn\u00e9es (v2), a=b")
    folder.mkdir()
    shutil.copy("train.jsonl", folder)
    train, results = f"dataset.train={folder}/train.jsonl", f"results_dir={folder}/out"
    assert "Run: " in cli("dataset=files", train, *OWN_PARTS, "cv=none", results)
    assert len(records(folder / "out")) == 1


def test_python_can_use_a_config_dir_and_mix_names_with_objects(files):
    features = ["shares", WordShares(2)]
    run = tasklab.run([*files, "head=logistic"], features=features, config_dir=OWN_PARTS[1])
    assert [part["settings"]["words"] for part in run.result["detector"]["features"]] == [40, 2]


def test_help_and_list_import_no_numerical_library():
    script = """
import sys
from tasklab.cli import dispatch
dispatch(["--help"]), dispatch(["list"])
assert not {"numpy", "scipy"} & sys.modules.keys()
from tasklab import Run
assert "scipy.stats" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)


def test_the_light_verbs_do_not_import_torch(quick_run):
    run = quick_run(*write_track("subtask_a")).path
    script = f"""
import sys
from tasklab.cli import dispatch
for line in (["--help"], ["list"], ["table"], ["export", {str(run)!r}],
             ["score", "submission.zip", "--gold", "semeval/gold"]):
    dispatch(line)
assert "torch" not in sys.modules
"""
    output = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    for expected in ("tasklab COMMAND", "+experiment=sbert_glove", "Wei (2024)", "accuracy 0."):
        assert expected in output.stdout


def test_a_missing_file_is_refused_before_torch_is_imported():
    script = """
import sys
from tasklab import UserError
from tasklab.cli import dispatch
for line in ("predict binoculars", "scan binoculars", "explain general", "audit -o a binoculars",
             "evaluate binoculars --on"):
    try:
        dispatch([*line.split(), "absent.csv"])
    except UserError as error:
        print(error, "torch" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines() == ["absent.csv does not exist. Check the path. False"] * 5


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    markers = [*ROOT.glob("tasklab/**/__init__.py"), *ROOT.glob("hydra_plugins/*/__init__.py")]
    present = {".".join(marker.parent.relative_to(ROOT).parts) for marker in markers}
    assert set(listed) == present | {"tasklab.conf"}


def test_download_fetches_a_model_only_for_an_experiment_that_is_named(cli):
    write_track("subtask_a")
    data = ["download", "subtask_a", "dataset.dir=semeval"]
    assert "Ready" in cli(*data)
    assert "cannot get the model" in cli(*data, "sbert.model=lab/absent", fails=True)

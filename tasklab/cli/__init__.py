"""One file for each verb, with `add_arguments` and `main`. Each is imported only when used."""

import argparse
import re
from collections.abc import Sequence
from importlib import import_module

from tasklab import __version__
from tasklab.context import using
from tasklab.errors import require, suggestion

VERBS = {
    "list": "Show the experiments, datasets, features and heads",
    "table": "Compare runs",
    "export": "Write the leaderboard submission",
    "score": "Score predictions as the organisers do",
    "evaluate": "Score saved detectors on other corpora",
    "plot": "Draw ROC curves, learning curves and the like",
    "download": "Fetch what an experiment needs, for nodes without internet",
    "check": "Describe data files, their duplicates and their shortcuts",
    "predict": "Apply a run's detector to a file",
    "scan": "Mark the machine-written sentences of documents",
    "audit": "Attack a run's detector, and count whom it accuses",
    "generate": "Write the machine side of a parallel or mixed corpus",
    "compare": "Show how the two sides of a corpus differ",
}
_VERB_LINES = "\n".join(f"  {verb:<10}{purpose}" for verb, purpose in VERBS.items())
_HELP = f"""\
tasklab: a benchmark harness for detecting machine-generated text.

Run an experiment:  tasklab [-m] [--config-dir DIR] [key=value ...]
  tasklab +experiment=sbert_glove                       on the built-in demo
  tasklab +experiment=sbert_glove dataset=subtask_a     on SemEval-2024 Task 8
  tasklab dataset=subtask_b features=[sbert,ngram] head.hidden_layers=3
  tasklab -m +experiment=glove glove.dim=100,200,300 hydra/launcher=slurm
  tasklab +experiment=glove --cfg job                   show its keys, run nothing

Or use a verb:  tasklab VERB [--help]
{_VERB_LINES}

To judge texts with no training:  tasklab predict general essay.docx

`python -m tasklab` is the same as `tasklab`."""


def dispatch(arguments: Sequence[str]) -> None:
    if arguments and arguments[0] in VERBS:
        verb = arguments[0]
        command = import_module(f"{__name__}.{verb}")
        parser = argparse.ArgumentParser(prog=f"tasklab {verb}", description=VERBS[verb] + ".")
        command.add_arguments(parser)
        # Outside a context nothing is remembered, and a tokenizer would be opened for every text.
        with using():
            command.main(parser.parse_intermixed_args(arguments[1:]))
    elif not arguments or {"-h", "--help"}.intersection(arguments) or arguments[0] == "help":
        print(_HELP)
    elif arguments[0] == "--version":
        print(f"tasklab {__version__}")
    else:
        require(
            not re.fullmatch(r"\w+", arguments[0]),
            f"{arguments[0]!r} is neither a verb nor a key=value."
            f"{suggestion(arguments[0], [*VERBS])} See `tasklab --help`.",
        )
        import_module(f"{__name__}.experiment").main(arguments)

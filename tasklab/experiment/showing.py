"""The end of a run: its scores and its folder."""

from tasklab.detectors.checks import check_files
from tasklab.record.run import RESULT, Run
from tasklab.reports.summary import scores_text
from tasklab.util.console import printable, say
from tasklab.util.files import write_json


def show(run: Run, *, was_done: bool = False, name: object = None) -> Run:
    """A run that was done before is checked, and takes the `name` if one is given."""
    if was_done:
        if name is not None and str(name) != run.record.title:
            run.result["title"] = run.record.title = str(name)
            write_json(run.path / RESULT, run.result)
        run.check_rows()
        check_files(run.path / "detector")
        say("Already done: showing the stored result. Add force=true to run it again.")
    print(f"{scores_text(run.record)}\nRun: {printable(run.folder)}", flush=True)
    return run

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

pytestmark = pytest.mark.slow


def test_every_neural_path_runs_on_a_stand_in_accelerator():
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("checks.py")]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout

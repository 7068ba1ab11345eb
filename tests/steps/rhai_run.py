"""Finding the real `rhai-run`, which `.ci/run` installs in the project's virtual environment."""

import os
import shutil
from pathlib import Path

from tests.programs import need


def use_rhai():
    """Put it on the PATH. Call this inside a space, which puts the environment back."""
    os.environ["PATH"] = os.pathsep.join([str(Path(__file__).parents[2] / ".venv/bin"), os.environ["PATH"]])
    need(shutil.which("rhai-run"), "rhai-run")

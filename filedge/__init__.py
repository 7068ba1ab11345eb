"""Filedge loads partners' files exactly once, and proves where each row came from.

>>> pipeline = filedge.load(pipeline="orders")
>>> pipeline.plan().waves
>>> filedge.run(pipeline).rows.delivered
"""

import importlib
from typing import TYPE_CHECKING, Any

from filedge.errors import DataError, DefinitionError, FiledgeError, SurroundingsError, UsageError
from filedge.version import __version__

if TYPE_CHECKING:
    from filedge.engine.loading.report import Listener, Report
    from filedge.engine.operations.run import run
    from filedge.engine.pipeline import Pipeline, load

__all__ = [
    "DataError",
    "DefinitionError",
    "FiledgeError",
    "Listener",
    "Pipeline",
    "Report",
    "SurroundingsError",
    "UsageError",
    "__version__",
    "load",
    "run",
]

_HOMES = {
    "Pipeline": "pipeline",
    "load": "pipeline",
    "Listener": "loading.report",
    "Report": "loading.report",
    "run": "operations.run",
}


def __getattr__(name: str) -> Any:
    # Imported late, so that `filedge --help` does not pay for the engine.
    if name not in _HOMES:
        raise AttributeError(f"module 'filedge' has no attribute {name!r}")
    return getattr(importlib.import_module(f"filedge.engine.{_HOMES[name]}"), name)

"""Filedge loads partners' files exactly once, and proves where each row came from.

Each command is a function here, and its result is a type in `filedge.results`.

>>> pipeline = filedge.load(pipeline="orders")
>>> filedge.validate(pipeline, "orders.csv").faults
>>> filedge.run(pipeline).rows.delivered
"""

import importlib
from typing import TYPE_CHECKING, Any

from filedge import results
from filedge.cancellation import CancelToken
from filedge.errors import Cancelled, DataError, DefinitionError, FiledgeError, Place, SurroundingsError, UsageError
from filedge.results import Report
from filedge.version import __version__

if TYPE_CHECKING:
    from filedge.api.audit import export_audit, history, lineage, original, status, status_all
    from filedge.api.authoring import author
    from filedge.api.checks import healthcheck, preview, validate, verify
    from filedge.api.corrections import migrate, rebuild_audit, reload, requeue, resolve, undo
    from filedge.api.dead_letters import (
        dead_letters,
        dismiss_observations,
        export_dead_letters,
        find_dead_letters,
        replay,
    )
    from filedge.api.discovery import graph, inspect, plan, proto, schema
    from filedge.api.entities import entity, entity_keys, entity_types, merge_entities, retract_assertions
    from filedge.api.review import check, diff
    from filedge.api.run import run, run_all
    from filedge.api.workspace import pipeline_ids
    from filedge.authoring.new_draft import AuthorOptions
    from filedge.engine.loading.report import Listener
    from filedge.engine.pipeline import Pipeline, load, load_all

__all__ = [
    "AuthorOptions",
    "CancelToken",
    "Cancelled",
    "DataError",
    "DefinitionError",
    "FiledgeError",
    "Listener",
    "Pipeline",
    "Place",
    "Report",
    "SurroundingsError",
    "UsageError",
    "__version__",
    "author",
    "check",
    "dead_letters",
    "diff",
    "dismiss_observations",
    "entity",
    "entity_keys",
    "entity_types",
    "export_audit",
    "export_dead_letters",
    "find_dead_letters",
    "graph",
    "healthcheck",
    "history",
    "inspect",
    "lineage",
    "load",
    "load_all",
    "merge_entities",
    "migrate",
    "original",
    "pipeline_ids",
    "plan",
    "preview",
    "proto",
    "rebuild_audit",
    "reload",
    "replay",
    "requeue",
    "resolve",
    "results",
    "retract_assertions",
    "run",
    "run_all",
    "schema",
    "status",
    "status_all",
    "undo",
    "validate",
    "verify",
]

# These are imported when they are first used, so that `filedge --help` does not pay for the engine.
_HOMES = {
    "api.audit": ["export_audit", "history", "lineage", "original", "status", "status_all"],
    "api.authoring": ["author"],
    "api.checks": ["healthcheck", "preview", "validate", "verify"],
    "api.corrections": ["migrate", "rebuild_audit", "reload", "requeue", "resolve", "undo"],
    "api.dead_letters": ["dead_letters", "dismiss_observations", "export_dead_letters", "find_dead_letters", "replay"],
    "api.discovery": ["graph", "inspect", "plan", "proto", "schema"],
    "api.entities": ["entity", "entity_keys", "entity_types", "merge_entities", "retract_assertions"],
    "api.review": ["check", "diff"],
    "api.run": ["run", "run_all"],
    "api.workspace": ["pipeline_ids"],
    "authoring.new_draft": ["AuthorOptions"],
    "engine.loading.report": ["Listener"],
    "engine.pipeline": ["Pipeline", "load", "load_all"],
}


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"filedge.{module}"), name)
        raise AttributeError(f"module 'filedge' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)

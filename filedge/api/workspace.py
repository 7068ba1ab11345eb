"""Finding a workspace's pipelines."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from filedge.engine.loading.report import Listener
from filedge.engine.pipeline import PathLike, Pipeline, load_entry, workspace_root
from filedge.errors import Cancelled, FiledgeError
from filedge.results.audit import PipelineError
from filedge.workspace.registry import read_registry

T = TypeVar("T")


def for_each_pipeline(
    workspace: PathLike | None, work: Callable[[Pipeline], T], listener: Listener | None
) -> list[T | PipelineError]:
    """One pipeline's error stops no other."""
    root, results = workspace_root(workspace), list[T | PipelineError]()
    for entry in read_registry(root).required().entries.values():
        try:
            results.append(work(load_entry(root, entry, bind=False)))
        except Cancelled:
            raise
        except FiledgeError as error:
            results.append(skipped := PipelineError(entry.id, str(error), error.exit_code))
            (listener or Listener()).skipped(skipped)
    return results


def pipeline_ids(workspace: PathLike | None = None) -> list[str]:
    """Of the registered pipelines, without reading their configs."""
    return [entry.id for entry in read_registry(workspace_root(workspace)).entries.values()]

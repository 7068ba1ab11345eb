"""Reviewing a workspace's files. Each function takes the workspace, and the id of one pipeline to keep to."""

from __future__ import annotations

from filedge.authoring.check_workspace import check_workspace
from filedge.engine.pipeline import PathLike, workspace_root
from filedge.errors import UsageError
from filedge.results.workspace import Diff, PipelineDiff, SampleDifference, WorkspaceCheck
from filedge.review.revisions import Revised, revised
from filedge.review.sample_diff import differences


def _on_sample(pipeline: Revised, sample: PathLike, run_scripts: bool) -> list[SampleDifference]:
    if not pipeline.old or not pipeline.new:
        raise UsageError(f"{pipeline.id} does not have two definitions to run the sample under")
    if (pipeline.old.runs_scripts or pipeline.new.runs_scripts) and not run_scripts:
        raise UsageError(
            f"{pipeline.id} has scripts, which --sample would run here", advice="Read them, then pass --run-scripts."
        )
    return list(differences(pipeline.old, pipeline.new, sample))


def diff(
    revision: str = "HEAD",
    *,
    workspace: PathLike | None = None,
    pipeline: str | None = None,
    sample: PathLike | None = None,
    run_scripts: bool = False,
) -> Diff:
    """What has changed since a git revision, and what is risky. With a `sample`, how its rows come out otherwise."""
    found = [each for each in revised(workspace_root(workspace), revision, pipeline) if each.changes]
    if sample and len(found) > 1:
        raise UsageError(
            f"{len(found)} pipelines have changed", advice="Say with --pipeline which one the sample is for."
        )
    on_sample = _on_sample(found[0], sample, run_scripts) if sample and found else None
    return Diff([PipelineDiff(each.id, each.changes) for each in found], on_sample)


def check(*, workspace: PathLike | None = None, pipeline: str | None = None, fix: bool = False) -> WorkspaceCheck:
    """Check the registry, the configs and the runbooks, and that none holds a secret. `fix` updates runbooks."""
    fixed: list[str] = []
    problems = sorted(set(check_workspace(workspace_root(workspace), pipeline, fixed if fix else None)))
    return WorkspaceCheck(not problems, problems, fixed)

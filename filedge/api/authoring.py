"""Writing a pipeline with no screen."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from filedge.authoring.draft import Draft
from filedge.authoring.new_draft import AuthorOptions, new_draft, open_draft
from filedge.authoring.saving import Change, save
from filedge.authoring.trial import fit_for_its_sample
from filedge.definition.items import Column
from filedge.definition.model import is_uri
from filedge.engine.pipeline import PathLike, naming, workspace_root
from filedge.errors import UsageError
from filedge.results.workspace import Authored, InferredColumn
from filedge.sources import listing
from filedge.workspace.buckets import is_remote
from filedge.workspace.files import given, resolve, shown


def author(
    sample: PathLike | None = None,
    options: AuthorOptions | None = None,
    *,
    workspace: PathLike | None = None,
    pipeline: str | None = None,
) -> Authored:
    """Turn a `sample` into a pipeline, or bring the runbook of the `pipeline` with that id up to date.

    It raises, and writes nothing, if the sample leaves a question open that `options` do not answer, or if the
    pipeline would fail the sample.
    """
    path, root = starting_point(sample, workspace)
    if pipeline and sample:
        raise UsageError("a new sample's differences are accepted one by one, on the screen", advice="Leave out --yes.")
    if pipeline:
        draft = open_draft(root, pipeline)
    elif path:
        draft = new_draft(root, path, options or AuthorOptions())
    else:
        raise UsageError("--yes needs a sample file, or --pipeline ID to bring a runbook up to date")
    if questions := list(_questions(draft)):
        raise UsageError("\n".join(["The sample leaves this open, so nothing was written:", *questions]))
    if path:
        draft = fit_for_its_sample(draft, dead_letters=bool(options and options.dead_letters))
    return authored(draft, save(draft))


def starting_point(sample: PathLike | None, workspace: PathLike | None) -> tuple[Path | None, Path]:
    """The sample's path and the workspace's root. Raises if either is not there."""
    if sample is None:
        return None, workspace_root(workspace)
    listing.named(sample)
    return given(sample) if is_uri(str(sample)) else Path(sample), workspace_root(workspace)


def _questions(draft: Draft) -> Iterator[str]:
    for (_, column), first in draft.questions.items():
        for question in filter(None, (first, first.then)):
            flag = "date-order" if question.key == "format" else question.key.replace("_", "-")
            flags = (f"--{flag} {question.as_stated(each)}" for each in question.answers)
            yield f"{column}: {question} Pass {' or '.join(flags)}"


def authored(draft: Draft, changes: Sequence[Change]) -> Authored:
    """The result of saving a draft."""
    columns = []
    for (item, name), guess in draft.guesses.items():
        column = Column.model_validate(draft.column((item, name)))
        columns.append(InferredColumn(item, name, column.type, column.described, guess.tier, guess.evidence))
    return Authored(
        pipeline=draft.entry.id,
        written=[shown(change.path) for change in changes],
        created=[shown(change.path) for change in changes if change.before is None],
        columns=columns,
        unique=draft.section("authoring", "unique") if columns else {},
        notes=draft.notes,
        next_commands=list(_next_commands(draft)),
    )


def _next_commands(draft: Draft) -> Iterator[str]:
    options, watched = naming(draft.entry.id, draft.root), draft.entry.watched_directory
    for id in draft.section("exporters"):
        if (url := str(draft.get("exporters", id, "url"))).startswith("env:"):
            yield f"export {url.removeprefix('env:')}=...    # the URL of {id}"
    if (sample := draft.sample) and sample.is_file():
        path = shlex.quote(("./" if shown(sample).startswith("-") else "") + shown(sample))
        yield f"filedge validate {options} {path}"
        is_new_and_local = draft.saved is None and not (is_remote(sample) or is_uri(watched))
        if is_new_and_local and sample.parent != (landing := resolve(draft.root, watched)):
            yield f"cp {path} {shlex.quote(shown(landing))}/"
    yield f"filedge run {options}"

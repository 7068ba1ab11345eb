"""A workspace's pipelines as they were at a git revision, beside those of today."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from filedge.definition.load import load_definition
from filedge.definition.pipeline import Definition
from filedge.definition.yaml.document import parse_document
from filedge.engine.kinds import KINDS
from filedge.engine.pipeline import load
from filedge.errors import FiledgeError, UsageError, environment_errors, quoted
from filedge.results.workspace import Change
from filedge.review.definition_diff import changes, entry_changes
from filedge.workspace.files import resolve
from filedge.workspace.registry import REGISTRY, parse_registry, read_registry


class Revised(Struct, frozen=True):
    id: str
    changes: list[Change]
    old: Definition | None = None
    new: Definition | None = None


def _git(root: Path, *arguments: str) -> str | None:
    with environment_errors("git"):
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True)
    return None if done.returncode else done.stdout.decode(errors="replace")


def _text_at(root: Path, commit: str, path: str) -> str:
    relative = Path(os.path.relpath(resolve(root, path), root)).as_posix()
    if (text := _git(root, "show", f"{commit}:./{relative}")) is None:
        raise UsageError(f"{path} is not in that revision")
    return text


def revised(root: Path, revision: str, only: str | None = None) -> Iterator[Revised]:
    """Nothing here runs a script."""
    if not (commit := _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")):
        raise UsageError(
            f"git knows no revision {quoted(revision)} here",
            advice="The workspace must be in a repository with a commit.",
        )
    read = partial(_text_at, root, commit.strip())
    now = {entry.id: entry for entry in read_registry(root).required().entries.values()}
    listed = _git(root, "show", f"{commit.strip()}:./{REGISTRY}")
    then = (
        {each.id: each for each in parse_registry(root, parse_document(listed, REGISTRY)).entries.values()}
        if listed
        else {}
    )
    for id in (id for id in {**now, **then} if only in (None, id)):
        if id not in now:
            yield Revised(id, [Change("the pipeline is removed", "its files are no longer loaded")])
            continue
        new = load(pipeline=id, workspace=root).definition
        if id not in then:
            scripts = "it runs code that has not run before" if new.runs_scripts else None
            yield Revised(
                id, [Change(f"the pipeline is new, and delivers by {', '.join(new.exporters)}", scripts)], None, new
            )
            continue
        config = str(then[id].config(root))
        try:
            old = load_definition(parse_document(read(config), revision), KINDS, root, bind=False, read=read)
        except FiledgeError as error:
            yield Revised(
                id,
                [Change(f"it did not load at {revision}: {str(error).splitlines()[0]}", "it cannot be compared")],
                None,
                new,
            )
        else:
            yield Revised(id, [*entry_changes(then[id], now[id]), *changes(old, new, root)], old, new)

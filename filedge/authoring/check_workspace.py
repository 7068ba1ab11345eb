"""Checking a whole workspace: its registry, its configs, its runbooks, and that none holds a secret."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from filedge.authoring.runbook import runbook
from filedge.authoring.saving import text_on_disk
from filedge.definition.load import load_definition
from filedge.definition.yaml.document import read_document
from filedge.engine.kinds import KINDS
from filedge.errors import DefinitionError, Problem, environment_errors
from filedge.workspace.files import shown, write_atomically
from filedge.workspace.placeholders import SECRET
from filedge.workspace.registry import CONFIG, RUNBOOK, Entry, read_registry

MANY = 40  # pipelines, past which reading their YAML on every core pays for starting the processes


def _secrets(path: str, text: str) -> Iterator[Problem]:
    for found in SECRET.finditer(text):
        line, column = text.count("\n", 0, found.start()) + 1, found.start() - text.rfind("\n", 0, found.start())
        yield Problem.at(
            path, line, column, "this looks like a secret", "Use env:NAME or secrets:/path, and change it."
        )


def check_workspace(root: Path, only: str | None, fixed: list[str] | None) -> Iterator[Problem]:
    """With a list as `fixed`, stale runbooks are written again and added to it. Nothing here runs a script."""
    registry = read_registry(root)
    document = registry.document or registry.required().document
    assert document
    yield from map(document.problem, registry.flaws)
    yield from _secrets(document.path, document.text)
    configs = {entry.config(root): entry for entry in registry.entries.values()}
    if not only and not registry.flaws:
        for path in sorted({*root.glob(f"pipelines/*/{CONFIG}")} - configs.keys()):
            if path.resolve() not in configs and not path.parent.name.startswith("."):
                yield Problem.at(
                    shown(path), 1, 1, "the registry does not list this pipeline, so `run --all` passes it over."
                )
    chosen = [
        entry
        for config, entry in configs.items()
        if config.is_file() and (only is None or registry.entry(only) is entry)
    ]
    examine = partial(_check_pipeline, root, fixed is not None)
    with ProcessPoolExecutor() if len(chosen) > MANY else nullcontext() as pool:
        for problems, written in pool.map(examine, chosen, chunksize=10) if pool else map(examine, chosen):
            yield from problems
            if fixed is not None:
                fixed += written


def _check_pipeline(root: Path, fix: bool, entry: Entry) -> tuple[list[Problem], list[str]]:
    """Its problems, and its runbook's path if that was written."""
    config, problems = entry.config(root), list[Problem]()
    path = config.with_name(RUNBOOK)
    try:
        document, notes = read_document(config, shown(config)), text_on_disk(path)
        problems += [*_secrets(document.path, document.text), *_secrets(shown(path), notes or "")]
        definition = load_definition(document, KINDS, root)
    except DefinitionError as error:
        return [*problems, *error.problems], []
    for name, text in definition.attachments.items():
        problems += _secrets(name, text)
    if (fresh := runbook(definition, entry, notes)) == notes:
        return problems, []
    if not fix:
        cause = f"it is {'out of date' if notes else 'missing'}"
        return [*problems, Problem.at(shown(path), 1, 1, cause, "Run `filedge check --fix`.")], []
    with environment_errors(shown(path)):
        write_atomically(path, fresh.encode(errors="surrogateescape"))
    return problems, [shown(path)]

"""What saving a draft would change on disk, and doing it."""

from __future__ import annotations

import difflib
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from filedge.authoring.draft import Draft
from filedge.authoring.runbook import runbook
from filedge.definition.load import load_definition
from filedge.definition.model import is_uri
from filedge.definition.yaml.document import parse_document
from filedge.definition.yaml.editing import edited
from filedge.definition.yaml.writing import written
from filedge.engine.kinds import KINDS
from filedge.errors import SurroundingsError, UsageError, counted, environment_errors, quoted
from filedge.workspace.files import locked, make_data_folder, resolve, shown, sync, write_atomically
from filedge.workspace.registry import REGISTRY, RUNBOOK, VERSION, parse_registry, read_registry

# Marks a folder whose registry entry is still to be written. After a crash, the next save clears such a folder away.
UNREGISTERED = ".unregistered"


class Change(Struct, frozen=True):
    path: Path
    before: str | None
    after: str

    def diff(self) -> Iterator[str]:
        lines = difflib.unified_diff((self.before or "").splitlines(), self.after.splitlines(), lineterm="")
        return (line for at, line in enumerate(lines) if at > 1)


def text_on_disk(path: Path) -> str | None:
    with environment_errors(shown(path)):
        return path.read_bytes().decode(errors="surrogateescape") if path.exists() else None


def changes(draft: Draft) -> list[Change]:
    """Raises where the draft cannot be saved."""
    for (item, column), question in draft.questions.items():
        raise UsageError(item, advice=f"{column} has an open question. {question}")
    config = draft.entry.config(draft.root)
    if draft.saved is None:
        if config.parent.exists() and not _is_abandoned(config.parent, draft.root):
            raise UsageError(
                f"{shown(config.parent)} exists already",
                advice=f"Reopen it with --pipeline {draft.entry.id}, or choose another name with --out.",
            )
        before, text = None, written(draft.data)
    else:
        before, text = draft.saved.text, edited(draft.saved, draft.data)
        if text_on_disk(config) != before:
            raise UsageError(
                f"{shown(config)} has changed on disk, and was not overwritten", advice="Reopen it, and edit again."
            )
    definition = load_definition(parse_document(text, shown(config)), KINDS, draft.root)
    notes = text_on_disk(config.with_name(RUNBOOK)) if draft.saved else None
    found = [
        Change(config, before, text),
        Change(config.with_name(RUNBOOK), notes, runbook(definition, draft.entry, notes)),
        _registry_change(draft),
    ]
    return [change for change in found if change.before != change.after]


def cautions(draft: Draft) -> Iterator[str]:
    """What a reviewer should know that the diff does not say."""
    if draft.drift:
        yield f"{counted(len(draft.drift), 'difference')} from the new sample will not be written."
    before = draft.saved and replace(draft, data=draft.saved.data).definition
    if before and draft.definition:
        shapes = [
            {
                item: {name: column.described for name, column in columns.items()}
                for item, columns in each.delivered.items()
            }
            for each in (before, draft.definition)
        ]
        if any(shapes[1].get(item, shape) != shape for item, shape in shapes[0].items()):
            yield "The columns change. A run stops at a destination with the old ones. See `filedge migrate`."


def _registry_change(draft: Draft) -> Change:
    registry, entry, path = read_registry(draft.root), draft.entry.model_dump(), draft.root / REGISTRY
    document = registry.document
    if document is None:
        text = written({"version": VERSION, "pipelines": [entry]}).replace("\n\n", "\n")
    else:
        if draft.saved_entry is None:
            registry.checked()
        entries = list(document.data.get("pipelines") or ())
        at = next(
            (at for at, each in registry.entries.items() if each.id == (draft.saved_entry or draft.entry).id), None
        )
        if draft.saved_entry is None and at is not None:
            raise UsageError(
                f"there is already a pipeline {quoted(draft.entry.id)}", advice="Choose another name with --out."
            )
        if draft.saved_entry is None:
            entries.append(entry)
        elif draft.entry != draft.saved_entry:
            if at is None or registry.entries[at] != draft.saved_entry:
                raise UsageError(f"{shown(path)} has changed on disk since it was opened, and was not overwritten")
            entries[at] = {**entries[at], **entry}
        text = edited(document, {**document.data, "pipelines": entries})
    if document is None or text != document.text:
        parse_registry(draft.root, parse_document(text, shown(path)), draft.entry.config(draft.root)).checked()
    return Change(path, document.text if document else None, text)


def _is_abandoned(folder: Path, root: Path) -> bool:
    registered = (entry.config(root).parent for entry in read_registry(root).entries.values())
    return (folder / UNREGISTERED).exists() and folder not in registered


def save(draft: Draft) -> list[Change]:
    """Write the draft's files under the workspace's lock. The registry goes last, so it never lists half a pipeline."""
    changes(draft)  # so that a refusal leaves not even a state folder behind
    root, folder = draft.root, draft.entry.config(draft.root).parent
    if not is_uri(draft.entry.watched_directory):
        make_data_folder(resolve(root, draft.entry.watched_directory))
    make_data_folder(root / "state")
    busy = SurroundingsError("another author is saving in this workspace", advice="Try again.")
    with locked(root / "state" / ".authoring.lock", busy, wait=30), environment_errors(shown(folder)):
        found = changes(draft)
        new = folder.with_name(f".{folder.name}.new")
        if draft.saved is None:
            for leftover in (new, folder):
                shutil.rmtree(leftover, ignore_errors=True)
            new.mkdir(parents=True)
            (new / UNREGISTERED).touch()
        for change in found:
            if change.path.name == REGISTRY and draft.saved is None:
                new.rename(folder)
                sync(folder.parent)
            staged = draft.saved is None and change.path.parent == folder
            write_atomically(
                new / change.path.name if staged else change.path, change.after.encode(errors="surrogateescape")
            )
        (folder / UNREGISTERED).unlink(missing_ok=True)
    return found

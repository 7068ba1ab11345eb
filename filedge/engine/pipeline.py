"""A pipeline in its workspace: its definition, its registry entry, and where its Audit DB is."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from filedge.audit.location import ArchiveLocation, AuditLocation
from filedge.audit.store import Audit
from filedge.definition.deliveries import ArchiveOptions
from filedge.definition.discovery import Query, choose, query_steps
from filedge.definition.graph import Graph
from filedge.definition.load import load_definition
from filedge.definition.mermaid import to_mermaid
from filedge.definition.pipeline import Definition, Step
from filedge.definition.yaml.document import parse_document, read_document
from filedge.engine.kinds import KINDS
from filedge.errors import UsageError, quoted
from filedge.workspace.files import given, location, resolve, shown
from filedge.workspace.placeholders import reveal
from filedge.workspace.registry import CONFIG, REGISTRY, Entry, find_root, read_registry, slug

PathLike = str | os.PathLike[str]


class Pipeline(Struct, frozen=True):
    """A pipeline as `load` has read it. The API's functions take one. Load it again after its files have changed."""

    id: str
    root: Path
    config: Path
    entry: Entry | None  # None for a config that no registry lists
    definition: Definition

    @property
    def naming(self) -> str:
        """The options that name it, for a command that is to work as pasted."""
        return naming(self.id, self.root) if self.entry else f"--config {shlex.quote(shown(self.config))}"

    def plan(self, targets: Sequence[str] = (), steps: Sequence[str] = ()) -> Graph:
        """The graph that would run: `targets` with what they require, and exactly `steps`. By default, all of it."""
        return self.definition.graph.sliced(
            id for id, each in choose(self.definition, targets, steps).items() if each.selected
        )

    def query_steps(
        self, *, tags: Sequence[str] = (), owner: str | None = None, domain: str | None = None
    ) -> list[Step]:
        return query_steps(self.definition, Query(tags, owner, domain))

    def to_mermaid(
        self, *, tags: Sequence[str] = (), owner: str | None = None, domain: str | None = None, metadata: bool = False
    ) -> str:
        return to_mermaid(self.definition, Query(tags, owner, domain), metadata=metadata)

    def narrowed(self, targets: Sequence[str], steps: Sequence[str]) -> Pipeline:
        """With only part of its graph, for a dry run."""
        return replace(self, definition=replace(self.definition, graph=self.plan(targets, steps)))

    def watched_directory(self, dir: PathLike | None = None) -> Path:
        if dir is not None:
            return given(dir)
        if self.entry is None:
            raise UsageError(
                f"{shown(self.config)} is in no {REGISTRY}", advice="Name the files to load, or pass --dir."
            )
        return resolve(self.root, self.entry.watched_directory)

    @property
    def source_root(self) -> str | None:
        """The registry's watched directory, from which a file's name is its path."""
        return location(self.root, self.entry.watched_directory) if self.entry else None

    def audit_location(self, url: str | None = None) -> AuditLocation:
        if url is not None:
            return AuditLocation.at(self.id, url, Path.cwd(), "--audit-db-url")
        if self.entry and (url := reveal(self.entry.audit_db, self.root)):
            return AuditLocation.at(self.id, url, self.root, self.entry.audit_db)
        path = self.root / "state" / self.id / "audit.db"
        why = f"{self.entry.audit_db.partition(':')[2]} is not set" if self.entry else "No registry names an Audit DB"
        return AuditLocation(
            self.id,
            self.entry.audit_db if self.entry else "--audit-db-url",
            shown(path),
            path,
            notice=f"{why}, so the Audit DB is the embedded one, {shown(path)}.",
        )

    def archive_location(self, url: str | None = None) -> ArchiveLocation:
        """By default it is beside a SQLite Audit DB, or else where the embedded one would be."""
        audit, option = self.audit_location(url), self.definition.source.archive
        is_beside = audit.path and not audit.notice
        default = f"{audit.path}.archive" if is_beside else str(self.root / "state" / self.id / "archive")
        if isinstance(option, ArchiveOptions) and option.dir:
            return ArchiveLocation(f"{location(self.root, option.dir)}/{self.id}", default, True)
        return ArchiveLocation(default, default, bool(option))

    def as_of(self, audit: Audit, definition_id: str) -> Pipeline | None:
        """With a definition that files were loaded under, unless its text was lost with an Audit DB."""
        if definition_id == self.definition.id:
            return self
        if (text := audit.definition_text(definition_id)) is None:
            return None
        return self.of_text(self.id, self.root, self.config, self.entry, text, audit.attachments(definition_id))

    @classmethod
    def of_text(
        cls, id: str, root: Path, config: Path, entry: Entry | None, text: str, attachments: Mapping[str, str]
    ) -> Pipeline:
        """With a definition that the audit has kept, or that came from another machine."""
        document = parse_document(text, shown(config))
        return cls(
            id, root, config, entry, load_definition(document, KINDS, root, bind=False, read=attachments.__getitem__)
        )


def naming(id: str, root: Path) -> str:
    elsewhere = "" if find_root(Path.cwd()) == root else f" --workspace {shlex.quote(str(root))}"
    return f"--pipeline {shlex.quote(id)}{elsewhere}"


def definition_at(config: Path, root: Path, *, bind: bool = True) -> Definition:
    return load_definition(read_document(config, shown(config)), KINDS, root, bind=bind)


def workspace_root(workspace: PathLike | None, start: Path | None = None) -> Path:
    if workspace is None:
        return find_root(start or Path.cwd())
    if not Path(workspace).is_dir():
        raise UsageError(f"--workspace {os.fspath(workspace)}: there is no such folder")
    return Path(workspace).resolve()


def load(
    config: PathLike | None = None, *, pipeline: str | None = None, workspace: PathLike | None = None, bind: bool = True
) -> Pipeline:
    """A pipeline by its config or by its id. With neither, the workspace's only pipeline."""
    if config is not None and pipeline is not None:
        raise UsageError("Pass --config or --pipeline, not both")
    path = None
    if config is not None:
        path = Path(config) if workspace is None or Path(config).exists() else Path(workspace, config)
        path = path.resolve() / CONFIG if path.is_dir() else path.parent.resolve() / path.name
    root = workspace_root(workspace, path and path.parent)
    registry = read_registry(root).checked()
    entries = list(registry.entries.values())
    entry = None
    if pipeline is not None:
        entry = registry.entry(pipeline)
    elif path is None and Path(CONFIG).is_file() and workspace is None:
        path = Path.cwd() / CONFIG
    elif path is None and len(entries) == 1:
        entry = entries[0]
    elif path is None:
        known = f" This workspace has: {', '.join(each.id for each in entries)}." if entries else ""
        raise UsageError("Say which pipeline, with --pipeline ID or --config PATH", advice=known)
    if entry:
        path = entry.config(root)
    assert path
    entry = entry or next((each for each in entries if each.config(root) == path), None)
    definition = definition_at(path, root, bind=bind)
    if entry:
        return Pipeline(entry.id, root, path, entry, definition)
    # Not the root folder's name, which changes when a workspace is copied.
    inside = path.relative_to(root) if path.is_relative_to(root) else path
    name = inside.parent if path.name == CONFIG and path.parent != root else inside.with_suffix("")
    id = slug(name.as_posix().removeprefix("pipelines/")[-60:]) or "pipeline"
    if any(each.id == id for each in entries):
        raise UsageError(
            f"{shown(path)} is not the registered pipeline {quoted(id)}, but has its name", advice="Rename it."
        )
    return Pipeline(id, root, path, None, definition)


def load_all(workspace: PathLike | None = None, *, bind: bool = True) -> list[Pipeline]:
    """Every registered pipeline."""
    root = workspace_root(workspace)
    return [load_entry(root, entry, bind=bind) for entry in read_registry(root).required().entries.values()]


def load_entry(root: Path, entry: Entry, *, bind: bool = True) -> Pipeline:
    return Pipeline(entry.id, root, entry.config(root), entry, definition_at(entry.config(root), root, bind=bind))

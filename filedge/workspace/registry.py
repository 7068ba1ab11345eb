"""pipeline-registry.yaml: finding it, reading it and refusing a malformed one."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Struct
from pydantic import AfterValidator

from filedge.definition.load import version_flaws
from filedge.definition.model import Address, Model, Name, OneOrMany, build
from filedge.definition.yaml.document import Document, Flaw, read_document
from filedge.errors import UsageError, quoted, suggestion
from filedge.workspace.files import resolve, shown
from filedge.workspace.placeholders import Placeholder

VERSION = 1
REGISTRY = "pipeline-registry.yaml"
CONFIG = "pipeline.yaml"
RUNBOOK = "RUNBOOK.md"


def slug(name: str) -> str:
    """A pipeline id: lower case, with a hyphen for each run of other characters."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not "\u0300" <= c <= "\u036f")
    return re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", plain))[:60].strip("-")


def _id(text: str) -> str:
    if not re.fullmatch(r"[^\W_][\w.-]{0,99}", text):
        raise ValueError("must be letters, digits and hyphens, since it names a folder")
    return text


class Entry(Model):
    id: Annotated[Name, AfterValidator(_id)]
    """The pipeline's name in commands, in `state/` and at its destinations."""
    folder: Name
    """The folder that holds its pipeline.yaml and RUNBOOK.md."""
    watched_directory: Address
    """Where its files arrive: a path, or an `s3://`, `gs://` or `az://` URI."""
    audit_db: Placeholder
    """Where the URL of its Audit DB comes from. No two pipelines share one."""
    audit_export: Address
    """Where its audit export goes."""

    @classmethod
    def usual(cls, id: str) -> "Entry":
        # Variable names are ASCII and start with a letter, and two ids must not share one.
        letters = "".join(c if c.isascii() else f"U{ord(c):04X}" for c in id).upper().replace("-", "_")
        return cls(
            id=id,
            folder=f"pipelines/{id}",
            watched_directory=f"./landing/{id}",
            audit_db=f"env:{'_' * letters[0].isdigit()}{letters}_AUDIT_DB_URL",
            audit_export=f"./audit-exports/{id}",
        )

    def config(self, root: Path) -> Path:
        return resolve(root, self.folder) / CONFIG


class _Outline(Model):
    version: int
    pipelines: Annotated[tuple[Any, ...], OneOrMany]


class Registry(Struct, frozen=True):
    root: Path
    document: Document | None  # None until the first pipeline is authored
    entries: Mapping[int, Entry]  # by their place in the list
    flaws: tuple[Flaw, ...]

    def checked(self) -> "Registry":
        if self.document:
            self.document.refuse(self.flaws)
        return self

    def required(self) -> "Registry":
        if self.document is None:
            raise UsageError(
                f"{self.root} has no {REGISTRY}", advice="Pass --workspace DIR, or start with `filedge author`."
            )
        return self.checked()

    def entry(self, id: str) -> Entry:
        by_id = {entry.id: entry for entry in self.entries.values()}
        if id in by_id:
            return by_id[id]
        self.required()
        raise UsageError(f"{shown(self.root / REGISTRY)} has no pipeline {quoted(id)}", advice=suggestion(id, by_id))


def find_root(start: Path) -> Path:
    """The nearest folder at or above `start` that has a registry, else `start`."""
    return next((folder for folder in (start, *start.parents) if (folder / REGISTRY).is_file()), start)


def read_registry(root: Path) -> Registry:
    """The registry with its flaws, so that a screen can show a broken entry. Commands go on with `checked()`."""
    if not (root / REGISTRY).exists():
        return Registry(root, None, {}, ())
    return parse_registry(root, read_document(root / REGISTRY, shown(root / REGISTRY)))


def config_in(root: Path, id: str) -> str:
    """A registered pipeline's config, from the workspace's root."""
    return f"{read_registry(root).entry(id).folder.rstrip('/')}/{CONFIG}"


def parse_registry(root: Path, document: Document, coming: Path | None = None) -> Registry:
    """`coming` is a config that is about to be written, and so is not missed."""
    document.refuse(version_flaws(document.data, VERSION))
    flaws: list[Flaw] = []
    outline = build(_Outline, document.data, (), flaws)
    if outline and isinstance(document.data["pipelines"], dict):
        document.refuse([Flaw(("pipelines",), "pipelines must be a list: start each entry with a hyphen.")])
    built = [build(Entry, raw, ("pipelines", at), flaws) for at, raw in enumerate(outline.pipelines if outline else ())]
    entries = {at: entry for at, entry in enumerate(built) if entry}
    return Registry(root, document, entries, (*flaws, *_entry_flaws(root, entries, coming)))


def _entry_flaws(root: Path, entries: Mapping[int, Entry], coming: Path | None) -> Iterator[Flaw]:
    first: dict[tuple[str, object], Entry] = {}
    for at, entry in entries.items():
        config = entry.config(root)
        kind, _, name = entry.audit_db.partition(":")
        shared = {
            "id": (entry.id.casefold(), "An id names one pipeline."),
            "folder": (config, "Each pipeline has a folder of its own."),
            "audit_db": (name if kind == "env" else resolve(root, name), "Each pipeline has an Audit DB of its own."),
        }
        for key, (value, rule) in shared.items():
            if (other := first.setdefault((key, value), entry)) is not entry:
                yield Flaw(
                    ("pipelines", at, key), f"{other.id} already has {key} {quoted(getattr(entry, key))}", advice=rule
                )
        if config != coming and not config.is_file():
            lack = f"has no {CONFIG}" if config.parent.is_dir() else "does not exist"
            advice = "Restore it, or remove this entry."
            yield Flaw(("pipelines", at, "folder"), f"folder {quoted(entry.folder)} {lack}", advice=advice)

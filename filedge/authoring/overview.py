"""A workspace's pipelines at a glance, the broken ones too."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from filedge.engine.pipeline import definition_at
from filedge.errors import FiledgeError
from filedge.workspace.registry import REGISTRY, read_registry


class Summary(Struct, frozen=True):
    id: str
    owner: str = ""
    format: str = ""
    exporters: str = ""
    error: str | None = None


def overview(root: Path) -> Iterator[Summary]:
    try:
        registry = read_registry(root)
    except FiledgeError as error:
        yield Summary(REGISTRY, error=str(error))
        return
    problems = [(flaw.key[1:2], str(registry.document.problem(flaw))) for flaw in registry.flaws if registry.document]
    for at, entry in registry.entries.items():
        own = "\n".join(text for place, text in problems if place == (at,))
        try:
            definition = definition_at(entry.config(root), root)
        except FiledgeError as error:
            yield Summary(entry.id, error=own or str(error))
        else:
            kinds = ", ".join(dict.fromkeys(id.partition(".")[0] for id in definition.exporters))
            yield Summary(entry.id, definition.metadata.owner or "", definition.source.format, kinds, own or None)
    if others := [text for place, text in problems if not place or place[0] not in registry.entries]:
        yield Summary(REGISTRY, error="\n".join(others))

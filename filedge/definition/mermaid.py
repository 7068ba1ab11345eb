"""The step graph as a Mermaid flowchart."""

import re
from collections.abc import Iterator, Mapping

from filedge.definition.discovery import Query, query_steps
from filedge.definition.pipeline import Definition


def _escaped(text: str) -> str:
    """All but letters, digits and harmless marks become entity codes, so that no label is read as syntax or HTML."""
    safe = re.sub(r"[^\w .,/-]|_(?!\w)|(?<!\w)_", lambda found: f"#{ord(found[0])};", text)
    # Mermaid looks for these words anywhere in a line, even inside quotes.
    return re.sub(r"(?i)(?=direction|style|classDef)\w", lambda found: f"#{ord(found[0])};", safe)


def _lines(definition: Definition, query: Query | None, metadata: bool, prefix: str) -> Iterator[str]:
    shown = {step.id: (f"{prefix}{at}", step) for at, step in enumerate(query_steps(definition, query or Query()))}
    for id, (node, step) in shown.items():
        about = step.options.metadata.described if metadata and step.options.metadata else ""
        label = "<br>".join(map(_escaped, filter(None, [id, about])))
        yield f'  {node}["{label}"]'
    for id, (node, _) in shown.items():
        yield from (f"  {shown[need][0]} --> {node}" for need in definition.graph.requires[id] if need in shown)


def to_mermaid(definition: Definition, query: Query | None = None, *, metadata: bool = False) -> str:
    """The steps that match, and the edges between them."""
    return "\n".join(["flowchart TD", *_lines(definition, query, metadata, "s")])


def workspace_mermaid(definitions: Mapping[str, Definition], query: Query, *, metadata: bool) -> str:
    """The same, with a box for each pipeline that has a match."""
    lines = ["flowchart TD"]
    for at, (id, definition) in enumerate(definitions.items()):
        if own := [f"  {line}" for line in _lines(definition, query, metadata, f"p{at}s")]:
            lines += [f'  subgraph p{at}["{_escaped(id)}"]', *own, "  end"]
    return "\n".join(lines)

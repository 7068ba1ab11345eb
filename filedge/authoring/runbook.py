"""RUNBOOK.md: a generated part, and notes that are the user's. It is output only."""

import re
from collections.abc import Iterable, Iterator
from shlex import quote
from typing import cast

from filedge.definition.aspects import chains
from filedge.definition.items import Column
from filedge.definition.mermaid import to_mermaid
from filedge.definition.pipeline import Definition
from filedge.definition.yaml.writing import flow
from filedge.markdown import code
from filedge.readers.protocol import Format
from filedge.workspace.registry import Entry

START = "<!-- Filedge writes this part from pipeline.yaml, as far as the closing comment. -->"
END = "<!-- End of the generated part. -->"
NOTES = "\n\n## Notes\n\nThis part is yours, and is never rewritten. Say who sends the files, and whom to call.\n"


def runbook(definition: Definition, entry: Entry, existing: str | None) -> str:
    """`existing` with its generated part brought up to date. A file that has none keeps all its text, as notes."""
    generated = "\n".join([START, *_lines(definition, entry), END])
    if existing is None:
        return generated + NOTES
    generated = generated.replace("\n", "\r\n") if "\r\n" in existing else generated
    before, started, rest = existing.partition(START)
    _, ended, after = rest.partition(END)
    return before + generated + after if started and ended else f"{generated}\n\n{existing}"


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    names = list(header)
    for cells in (names, ["---"] * len(names), *rows):
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _origin(name: str, column: Column) -> str:
    if column.origin == "file_name":
        return "the file's name"
    if column.start and column.width:
        return f"characters {column.start} to {column.start + column.width - 1}"
    return f"cell {column.position}" if column.position else code(name if column.source is None else column.source)


def _type(column: Column) -> str:
    words = [
        column.described,
        code(column.format) if column.format else "",
        "decimal comma" if column.decimal_mark == "," else "",
        "required" if column.required else "",
        "optional" if column.optional else "",
    ]
    return ", ".join(filter(None, words))


def _lines(definition: Definition, entry: Entry) -> Iterator[str]:
    source, authoring = cast(Format, definition.source), definition.authoring
    yield from (f"# Runbook: {code(entry.id)}", "")
    facts = {
        "Owner": definition.metadata.owner and code(definition.metadata.owner),
        "Files": f"{source.format}, named like {' or '.join(map(code, source.patterns))}",
        "Watched directory": code(entry.watched_directory),
        "Sample": authoring.sample and f"{code(authoring.sample)}, which is not copied into this folder",
        "Audit export": code(entry.audit_export),
    }
    yield from (f"- **{name}:** {fact}" for name, fact in facts.items() if fact)

    yield from _commands(entry, authoring.sample or "FILE")
    yield from _placeholders(definition, entry)
    for name in definition.items:
        yield from _item(definition, name)

    yield from ("", "## Steps", "")
    yield from (f"{at}. {', '.join(map(code, wave))}" for at, wave in enumerate(definition.graph.waves, 1))
    yield from ("", "```mermaid", to_mermaid(definition), "```")

    if wrapped := chains(definition):
        yield from ("", "## Aspects", "")
        yield from (f"- {code(step)} has {', '.join(map(code, chain.ids))}." for step, chain in wrapped.items())

    yield from ("", "## Accepted confidence tiers", "")
    meaning = {
        "low": "low: the sample suggests its type, and does not prove it",
        "ambiguous": "ambiguous: a person settled it",
    }
    yield from (f"- {code(column)} was {meaning[tier]}." for column, tier in authoring.accepted.items())
    if not authoring.accepted:
        yield "None: no column was accepted below the high tier."

    yield from ("", "## Validation scope", "", *_scope(definition), "")


def _commands(entry: Entry, sample: str) -> Iterator[str]:
    config = f"--config {quote(entry.folder.rstrip('/') + '/pipeline.yaml')}"
    sample = f"./{sample}" if sample.startswith("-") else sample
    yield from ("", "## Commands", "", "From the workspace's root:", "")
    for command in (
        f"validate {config} {quote(sample)}",
        *(f"{name} {config}" for name in ("healthcheck", "run", "status", "verify", "export-audit")),
    ):
        yield "    filedge " + re.sub(r"[\x00-\x1f]|-->", "?", command)


def _placeholders(definition: Definition, entry: Entry) -> Iterator[str]:
    yield from ("", "## Credential placeholders", "")
    yield f"- {code(entry.audit_db)}: the Audit DB's URL." + (
        f" Where it is not set, runs use an embedded one in {code(f'state/{entry.id}/')}. Back that up."
        if entry.audit_db.startswith("env:")
        else ""
    )
    exporters = [(each.id, each.options) for each in definition.exporters.values()]
    steps = [(each.id, each.options) for each in definition.steps.values()]
    for id, user in (*exporters, *steps, *definition.aspects.items()):
        for key, value in (user.model_dump() | getattr(user, "headers", {})).items():
            if isinstance(value, str) and value.startswith(("env:", "secrets:")):
                yield f"- {code(value)}: the {key} of {code(id)}."


def _item(definition: Definition, name: str) -> Iterator[str]:
    item, authoring = definition.items[name], definition.authoring
    yield from ("", f"## Item {code(name)}", "")
    for id, exporter in definition.exporters.items():
        if exporter.item == name:
            options = exporter.options.model_dump(exclude_defaults=True, exclude={"item"})
            place = next((options.pop(key) for key in ("path", "dir", "url") if key in options), "its destination")
            rest = "".join(
                f", {key} {code(value if isinstance(value, str) else flow(value))}" for key, value in options.items()
            )
            table = f", table {code(definition.table(name))}" if exporter.options.holds_many else ""
            yield f"- Delivered by {code(id)} to {code(place)}{table}{rest}."
    if name in authoring.unique:
        yield f"- {code(authoring.unique[name])} was unique in the sample, so it may serve as a key for `dedupe`."
    yield ""
    rows = ([code(each), _origin(each, column), _type(column)] for each, column in item.columns.items())
    yield from _table(["Column", "From", "Type"], rows)


def _scope(definition: Definition) -> Iterator[str]:
    yield "- Every row is checked for its number of cells, its types and its required columns."
    for id, step in definition.steps.items():
        for name, condition in getattr(step.options, "checks", {}).items():
            yield f"- {code(id)} checks {code(name)}: {code(condition)}."
        if step.options.recover_on_failure:
            yield f"- Rows that fail {code(id)} become dead letters. Past {step.options.max_rejected}, the file fails."
        elif step.options.sets_types:
            yield f"- One row that fails {code(id)} fails its whole file."
    for name, item in definition.items.items():
        if item.totals:
            figures = ["the row count"] if item.totals.count else []
            figures += [f"the sum of {code(each)}" for each in item.totals.sums]
            yield f"- Each file needs a totals row for {code(name)}" + (
                f", with {' and '.join(figures)}." if figures else "."
            )
        if item.subtotals:
            yield f"- Each subtotal of {code(name)} must be the sum of its rows, and is not delivered."
        if balances := item.balances:
            marks = " and ".join(map(code, (*balances.labels, *balances.columns)))
            agreeing = ", which must agree with its rows" if balances.plus or balances.minus else ""
            yield f"- Each file needs the balances {marks}{agreeing}. They are not delivered."
    if parts := definition.source.not_data:
        yield f"- These are not data, and are left out: {', '.join(map(code, parts))}."
    new = {"warn": "is left out and reported", "fail": "fails the file", "ignore": "is left out"}
    yield f"- A column that the pipeline does not declare {new[definition.source.on_new_columns]}."
    yield "- `filedge validate` judges one file by itself. It does not look at earlier files' keys or at a destination."
    yield "- `filedge healthcheck` looks at the Audit DB, the watched directory and the destinations."

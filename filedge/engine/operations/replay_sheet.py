"""Dead letters as a sheet for a person to correct, and that sheet read back as they saved it."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from filedge.audit import dead_letters, loads
from filedge.audit.records import RejectedRow
from filedge.definition.items import Column, Item
from filedge.definition.pipeline import Definition
from filedge.engine.graph.batches import batch_of
from filedge.engine.kinds import KINDS
from filedge.engine.loading.session import Session
from filedge.engine.operations.replay import CorrectedRow
from filedge.errors import DataError, MissingColumns, UsageError, counted, environment_errors, quoted
from filedge.libraries import pa
from filedge.readers.protocol import Format, SourceFile, read_columns
from filedge.rows import write_csv
from filedge.rows.arrays import as_text, is_text

ID = "_dead_letter"


class Row(Struct, frozen=True):
    cells: Mapping[str, str | None]
    typed: Sequence[str] = ()


def _names(definition: Definition) -> list[str]:
    return list(dict.fromkeys(name for item in definition.items.values() for name in read_columns(item)))


def sheet_of(definition: Definition, rejected: Sequence[RejectedRow]) -> bytes:
    about = {
        ID: [each.id for each in rejected],
        "_file": [f"{each.file_name}:{each.line}" for each in rejected],
        "_reason": [each.reason for each in rejected],
    }
    rows = [{} if isinstance(each.original, str) else each.original for each in rejected]
    cells = {name: [row.get(name) for row in rows] for name in _names(definition)}
    records = {"_record": [each.original if isinstance(each.original, str) else None for each in rejected]}
    table, file = pa.table({n: pa.array(v, pa.string()) for n, v in (about | cells | records).items()}), io.BytesIO()
    file.write("\ufeff".encode())  # by which Excel knows UTF-8
    write_csv.Writer(file, table.column_names).write_table(table)
    return file.getvalue()


def read_sheet(definition: Definition, path: Path) -> dict[str, Row]:
    """By the dead letters' ids."""
    item = Item(columns={name: Column() for name in (ID, *_names(definition))})
    format = "excel" if path.suffix.lower() in cast(type[Format], KINDS.sources["excel"]).extensions else "csv"
    source = KINDS.sources[format].model_validate({"format": format, "detect_totals": False})
    assert isinstance(source, Format)
    reader, found = source.reader({"rows": item}), dict[str, Row]()
    if not path.is_file():
        raise UsageError("there is no such file", subject=path)
    try:
        with environment_errors(path), path.open("rb", buffering=0) as stream:
            file = SourceFile(0, path.name, path.stat().st_size, stream)
            parsed = [reader.parse([chunk]) for chunk in reader.split(file)]
        for fault in (fault for each in parsed for fault in each.malformed):
            raise DataError(fault.cause, fault.line)
        batch = batch_of("rows", item, parsed, [file])
        rows = pa.table({name: write_csv.unguarded(as_text(values)) for name, values in batch.columns.items()})
        for at, (line, row) in enumerate(zip(batch.lines.tolist(), rows.to_pylist(), strict=True)):
            if not (id := (row.pop(ID) or "").strip()) or id in found:
                raise DataError(
                    f"{ID} is empty, or the same as on an earlier line", line, advice="A row corrects one dead letter."
                )
            # A number or a date of the spreadsheet's own is not in the partner's spelling.
            typed = [
                name
                for name in row
                if not is_text(batch.columns[name]) or (name in batch.native and batch.native[name][at])
            ]
            found[id] = Row(row, typed)
    except MissingColumns as error:
        advice = "It needs the columns that `filedge dead-letters export` writes today."
        raise error.at(file=path.name).advising(advice) from None
    except DataError as error:
        raise error.at(file=path.name) from None
    return found


def corrected_rows(session: Session, sheet: Path | None) -> tuple[list[CorrectedRow], list[str]]:
    """The open dead letters with the sheet's cells, or with their own. And the sheet's ids that are out of date."""
    items, rejected = session.definition.items, {each.id: each for each in dead_letters.still_open(session.audit)}
    as_they_are = {id: Row(each.original) for id, each in rejected.items() if not isinstance(each.original, str)}
    rows, corrected = read_sheet(session.definition, sheet) if sheet else as_they_are, []
    for id, was in rejected.items():
        if row := rows.get(id):
            cells = {name: row.cells.get(name) for name in (read_columns(items[was.item]) if was.item in items else ())}
            corrected.append(CorrectedRow(replace(was, native=[*was.native, *row.typed]), cells))
    return corrected, _out_of_date(session, [id for id in rows if id not in rejected])


def _out_of_date(session: Session, closed: Sequence[str]) -> list[str]:
    """Of ids that name no open dead letter, those whose file is no longer delivered."""
    hashes = {id[:12] for id in closed}
    live = {hash for hash in hashes if any(each.is_delivered for each in loads.named(session.audit, hash))}
    if stale := [id for id in closed if id[:12] not in live]:
        rows = counted(len(stale), "row")
        session.notice(f"{rows}, such as {quoted(stale[0])}: the file has grown or gone. Export again.")
    if done := len(closed) - len(stale):
        rows = counted(done, "row")
        session.notice(f"Passed over {rows} with no open dead letter: replayed before, or no longer rejected.")
    return stale

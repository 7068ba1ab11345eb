"""The cache's entries: one file's verdict of one step, in the user's own cache folder."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from filedge.aspects.protocol import Setting
from filedge.libraries import Array, np, pa
from filedge.rows.arrays import whole
from filedge.rows.ipc import packed, unpacked
from filedge.rows.verdict import Removal, Verdict


def folder_of(setting: Setting, step: str = "") -> Path:
    import platformdirs

    def digest(text: str) -> str:
        return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]

    own = platformdirs.user_cache_path("filedge") / "steps" / digest(f"{setting.root}\0{setting.pipeline}")
    return own / digest(step) if step else own


def share(verdict: Verdict, own: slice) -> Verdict:
    """The part that concerns a stretch of its rows."""
    removed = []
    for each in verdict.removed:
        if (inside := (each.rows >= own.start) & (each.rows < own.stop)).any():
            values = None if each.values is None else each.values.filter(inside)
            removed.append(replace(each, rows=each.rows[inside] - own.start, values=values))
    order = verdict.order
    return Verdict(
        removed,
        {name: values[own] for name, values in verdict.written.items()},
        None if order is None else order[(order >= own.start) & (order < own.stop)] - own.start,
        {name: flags[own] for name, flags in verdict.native.items()},
    )


def together(parts: Sequence[tuple[slice, Verdict]]) -> Verdict:
    """The inverse of `share`."""
    first = parts[0][1]
    orders = [each.order + own.start for own, each in parts if each.order is not None]
    return Verdict(
        [replace(removal, rows=removal.rows + own.start) for own, each in parts for removal in each.removed],
        {name: pa.concat_arrays([each.written[name] for _, each in parts]) for name in first.written},
        np.concatenate(orders) if orders else None,
        {name: np.concatenate([each.native[name] for _, each in parts]) for name in first.native},
    )


def write(path: Path, verdict: Verdict, typed: Mapping[str, str]) -> int:
    """`typed` has a digest of each column that the step asked for in its type. Returns the entry's size."""
    arrays: dict[str, Array] = {f"written {name}": values for name, values in verdict.written.items()}
    arrays |= {f"plain {name}": pa.array(flags) for name, flags in verdict.native.items()}
    if verdict.order is not None:
        arrays["order"] = pa.array(verdict.order)
    for at, removal in enumerate(verdict.removed):
        arrays |= {f"rows {at}": pa.array(removal.rows)} | (
            {} if removal.values is None else {f"values {at}": removal.values}
        )
    about = {"typed": typed, "removed": [[each.reason, each.rejected, each.column] for each in verdict.removed]}
    # The arrays differ in length, so each is the one value of a column of lists.
    lists = {name: pa.ListArray.from_arrays([0, len(values)], values) for name, values in arrays.items()}
    data = packed(pa.table(lists), about)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:  # which only its owner can read
        file.write(hashlib.sha256(data).digest())
        file.write(data)
    try:
        os.replace(file.name, path)
    except PermissionError:  # on Windows, while another process reads the entry, which is then there already
        os.unlink(file.name)
    return len(data)


def read(path: Path) -> tuple[Verdict, dict[str, str]] | None:
    """None if it is not there, or not whole."""
    try:
        content = memoryview(path.read_bytes())
        os.utime(path)
    except OSError:
        return None
    if hashlib.sha256(content[32:]).digest() != content[:32]:
        return None
    table, about = unpacked(content[32:])
    arrays = {name: whole(table[name]).flatten() for name in table.column_names}

    def named(kind: str) -> dict[str, Array]:
        return {name.partition(" ")[2]: values for name, values in arrays.items() if name.startswith(kind)}

    removed = [
        Removal(arrays[f"rows {at}"].to_numpy(), reason, rejected, column, arrays.get(f"values {at}"))
        for at, (reason, rejected, column) in enumerate(about["removed"])
    ]
    native = {name: flags.to_numpy(zero_copy_only=False) for name, flags in named("plain").items()}
    order = arrays["order"].to_numpy() if "order" in arrays else None
    return Verdict(removed, named("written"), order, native), about["typed"]


def trim(folders: Sequence[Path], most: int) -> None:
    """Delete the entries that were used longest ago, until the rest fit."""
    entries = []
    for path in (path for folder in folders for path in folder.glob("*")):
        with suppress(OSError):
            entries.append((-(stat := path.stat()).st_mtime, stat.st_size, path))
    for _, size, path in sorted(entries):
        if (most := most - size) < 0:
            with suppress(FileNotFoundError, PermissionError):  # Windows keeps an entry that is being read
                path.unlink()

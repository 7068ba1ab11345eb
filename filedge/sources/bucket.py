"""A prefix in object storage, as a source."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, cast

from filedge.errors import SurroundingsError, environment_errors
from filedge.sources.entries import Changed, DirectoryEntry
from filedge.sources.selection import Selection
from filedge.workspace.buckets import located

PART_BYTES = 32 << 20


def _of_object(uri: str, info: Mapping[str, Any], folders: str = "") -> DirectoryEntry:
    version = next(str(info[key]) for key in ("generation", "ETag", "etag") if info.get(key)).strip('"')
    return DirectoryEntry(uri, int(info["size"]), version=version, folders=folders)


class Bucket:
    fetches = True

    def walk(self, root: str, selection: Selection) -> Iterator[DirectoryEntry]:
        store, key = located(top := root.rstrip("/"))
        try:
            # All depths come in one listing, where a folder at a time would take a request for each.
            objects = store.find(key, detail=True).values() if selection.descends else store.ls(key, detail=True)
        except FileNotFoundError:
            objects = []  # a bucket has no empty folders
        if not objects and not store.exists(key.partition("/")[0]):
            raise SurroundingsError("there is no such bucket", subject=top)
        for info in objects:
            above, slash, name = (path := info["name"][len(key) + 1 :]).rpartition("/")
            if info["type"] != "file":
                selection.enters(f"{path.rstrip('/')}/" if path else "")
            elif name and selection.takes(above + slash, name):
                yield _of_object(f"{top}/{path}", info, above + slash)

    def entry(self, path: str) -> DirectoryEntry:
        store, key = located(path)
        if (info := store.info(key))["type"] != "file":
            raise FileNotFoundError
        return _of_object(path, info)

    def open(self, entry: DirectoryEntry) -> BinaryIO:
        """In memory, or in a temporary file."""
        import tempfile

        store, key = located(entry.path)
        copy = cast(BinaryIO, io.BytesIO() if entry.is_small else tempfile.TemporaryFile())  # noqa: SIM115
        with environment_errors(entry.text):
            try:
                for start in range(0, entry.size, PART_BYTES):
                    copy.write(store.cat_file(key, start=start, end=min(entry.size, start + PART_BYTES)))
            finally:
                try:
                    if self.entry(entry.path).fingerprint != entry.fingerprint:
                        raise Changed
                except FileNotFoundError:
                    raise Changed from None
        copy.seek(0)
        return copy

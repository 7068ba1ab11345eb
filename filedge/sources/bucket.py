"""A prefix in object storage, as a source."""

from __future__ import annotations

import errno
import io
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, cast

from filedge.errors import SurroundingsError, environment_errors
from filedge.sources.entries import Changed, DirectoryEntry
from filedge.sources.selection import Selection
from filedge.workspace.buckets import located, stored_bytes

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

        copy = cast(BinaryIO, io.BytesIO() if entry.is_small else tempfile.TemporaryFile())  # noqa: SIM115
        asked = sent = 0
        with environment_errors(entry.text):
            try:
                while sent == asked < entry.size:
                    asked = min(entry.size, sent + PART_BYTES)
                    sent += copy.write(stored_bytes(entry.path, sent, asked))
            finally:
                try:
                    if self.entry(entry.path).fingerprint != entry.fingerprint:
                        raise Changed
                except FileNotFoundError:
                    raise Changed from None
        if sent != asked:
            copy.close()
            # As a file that cannot be read, it holds up no other.
            raise OSError(errno.EIO, f"the bucket sent {sent:,} bytes where its listing promised {asked:,}")
        copy.seek(0)
        return copy

"""A table as compressed bytes, with a note on what it is."""

from __future__ import annotations

import json
from typing import Any

from filedge.libraries import pa


def packed(table: pa.Table, about: Any) -> pa.Buffer:
    table, stream = table.replace_schema_metadata({"about": json.dumps(about)}), pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table, 100_000)
    return stream.getvalue()


def unpacked(content: bytes | memoryview) -> tuple[pa.Table, Any]:
    table = pa.ipc.open_stream(pa.py_buffer(content)).read_all()
    return table.replace_schema_metadata(), json.loads(table.schema.metadata[b"about"])

"""The `nats` exporter: one message a row, as a measurement."""

from __future__ import annotations

import hashlib
import json
import re
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Annotated, Any, ClassVar

from msgspec.structs import asdict, replace
from pydantic import AfterValidator, Field

from filedge.definition.items import TIMES, Columns
from filedge.definition.model import Name, Names
from filedge.definition.options import unknown_columns
from filedge.definition.yaml.document import Flaw
from filedge.errors import DataError, SurroundingsError, environment_errors
from filedge.exporters.protocol import Commit, Destination, Exporter, Marker, Table, of_known_version, provenance
from filedge.libraries import Array, Mask, np, pa, pc
from filedge.rows import write_json as as_json
from filedge.rows.arrays import as_text, is_text, slices, text_bytes, whole
from filedge.workspace.placeholders import Placeholder, is_placeholder, required

HEADER_BYTES = 120  # which the server counts towards its limit
BESIDES_BYTES = 400  # the header, the provenance, and a time
MOST_TOKEN_BYTES = 200
_COLUMN = re.compile(r"\{([^{}]+)\}")
_UNSAFE = re.compile(r"[\s.*>%\x00-\x1f\x7f]|^_$")


def _server(text: str) -> str:
    if not is_placeholder(text) and not re.fullmatch(r"(nats|tls)://[^@\s?]+", text):
        raise ValueError("must be a nats:// or tls:// URL with no password, or else a placeholder")
    return text


def _subject(text: str) -> str:
    if not re.fullmatch(r"[^\s.*>{}$][^\s.*>{}]*(\.([^\s.*>{}]+|\{[^{}]+\}))*", text) or len(text) > 500:
        raise ValueError("must be words joined by points, with no wildcard. A word after the first may be a {column}")
    return text


def _tokens(values: Array) -> Array:
    """A value is one word of a subject, whatever it holds. An empty one is an underscore."""
    distinct = as_text(values).fill_null("").dictionary_encode()

    def escaped(found: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in found[0].encode())

    return pa.array([_UNSAFE.sub(escaped, text) or "_" for text in distinct.dictionary.to_pylist()]).take(
        distinct.indices
    )


class Subject(Destination):
    """Messages wait in a temporary file until the commit, since none can be taken back."""

    def __init__(self, options: Nats, root: Path, table: Table) -> None:
        from filedge.exporters.nats.jetstream import WINDOW, Stream, read_credentials

        self.options, self.where, self.window = options, options.location(root), WINDOW
        url = required(options.url, root) if is_placeholder(options.url) else options.url
        named = options.credentials
        credentials = read_credentials(root / required(named, root), named) if named else None
        self.stream = Stream(url, options.url, _COLUMN.sub("*", options.subject), options.stream, credentials)
        own = json.dumps([self.stream.config.name, options.subject, options.name or table.name])
        self.key = hashlib.sha256(own.encode()).hexdigest()[:16]
        self.waiting: IO[bytes] | None = None

    def markers(self, *, detailed: bool = False) -> list[Marker]:
        # A commit's markers are cut into parts that fit a message, and count once all are there.
        parts: dict[tuple[str, int], dict[int, bytes]] = defaultdict(dict)
        for key, value in self.stream.values(f"markers.{self.key}.>").items():
            commit, count, at = key.split(".")[2:]
            parts[commit, int(count)][int(at)] = value
        packed = (b"".join(own[at] for at in range(count)) for (_, count), own in parts.items() if len(own) == count)
        found = [Marker(**each) for blob in packed for each in json.loads(zlib.decompress(blob))]
        return of_known_version(found if detailed else [replace(each, detail="") for each in found], self.where)

    def begin(self, commit: Commit) -> None:
        with environment_errors("the temporary folder"):
            self.id, self.waiting = commit.id, tempfile.TemporaryFile()  # noqa: SIM115 - abort closes it
            self.writer: Any = pa.ipc.new_stream(self.waiting, pa.schema({"subject": pa.string(), "body": pa.string()}))

    def write(self, table: Table, rows: pa.Table) -> None:
        for part in slices(rows):
            columns = {name: whole(part[name]) for name in part.column_names}
            subjects, bodies = self.options.subjects(columns, len(part)), self.options.bodies(table, columns)
            if not all(map(self.stream.taken.fullmatch, subjects.unique().to_pylist())):
                raise SurroundingsError(
                    f"the stream does not take {self.stream.subjects}", subject=self.where, advice="Add that to it."
                )
            if pc.max(pc.binary_length(bodies)).as_py() + HEADER_BYTES > self.stream.largest:
                raise DataError(
                    f"a row is larger than the {self.stream.largest:,} bytes that the server takes",
                    subject=self.where,
                    advice="Raise its limit and requeue the file, or set max_message_bytes to that limit.",
                )
            with environment_errors("the temporary folder"):
                self.writer.write_table(pa.table({"subject": subjects, "body": bodies}), self.window)

    def stage(self, markers: Sequence[Marker]) -> None:
        self.staged = markers
        with environment_errors("the temporary folder"):
            self.writer.close()

    def commit(self) -> None:
        assert self.waiting
        self.waiting.seek(0)
        batches = pa.ipc.open_stream(self.waiting)
        windows = ((each["subject"].to_pylist(), each["body"].view(pa.binary()).to_pylist()) for each in batches)
        self.stream.publish(f"progress.{self.key}.{self.id}", f"{self.id}.{self.key}.", windows)
        blob, size = (
            zlib.compress(json.dumps([asdict(each) for each in self.staged]).encode()),
            self.stream.client.max_payload // 2,
        )
        starts = range(0, len(blob), size)
        for at, start in enumerate(starts):
            self.stream.put(f"markers.{self.key}.{self.id}.{len(starts)}.{at}", blob[start : start + size])

    def abort(self) -> None:
        if self.waiting:
            self.waiting.close()

    def close(self) -> None:
        self.stream.close()


class Nats(Exporter):
    """A JetStream subject, with one JSON measurement a row: name, tags, fields and time. Needs the extra `nats`."""

    destination: ClassVar = Subject
    holds_many: ClassVar = False
    atomic: ClassVar = False
    libraries: ClassVar = ("nats",)

    url: Annotated[Name, AfterValidator(_server)]
    """The server. A URL with a password or a token goes behind a placeholder."""
    subject: Annotated[Name, AfterValidator(_subject)]
    """Such as `orders.{region}`, which takes that column's value."""
    stream: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] | None = None
    """A stream to create if it is not there. Default: the one that takes the subject."""
    credentials: Placeholder | None = None
    """Where the path of a `.creds` file comes from."""
    name: Name | None = None
    """The measurement's name. Default: the table's."""
    tags: Names = ()
    """The columns that are tags. They are sent as text."""
    fields: Names = ()
    """The columns that are fields, besides the provenance. Default: all the others."""
    time: Name | None = None
    """The column with the event's date or time. Default: `_ingested_at`."""
    max_message_bytes: Annotated[int, Field(ge=1024)] = 1 << 20
    """The server's `max_payload`. A larger row fails its file."""

    def location(self, root: Path) -> str:
        return f"{self.subject} at {self.url}" + (f", as {self.name}" if self.name else "")

    def flaws(self, table: str, columns: Columns) -> Iterator[Flaw]:
        for key in ("tags", "fields"):
            yield from unknown_columns((((key, at), name) for at, name in enumerate(getattr(self, key))), columns)
        yield from unknown_columns(((("subject",), name) for name in _COLUMN.findall(self.subject)), columns)
        yield from unknown_columns([(("time",), self.time)] if self.time else [], columns)
        if self.time in columns and columns[str(self.time)].type not in TIMES:
            yield Flaw(("time",), f"time must be a date or a time, and {self.time} is not.")

    def refusals(self, columns: Mapping[str, Array]) -> Iterator[tuple[Mask, str]]:
        for name in _COLUMN.findall(self.subject):
            lengths = np.diff(text_bytes(as_text(columns[name]))[1])
            yield lengths > MOST_TOKEN_BYTES, f"{name} is too long for a subject: the limit is {MOST_TOKEN_BYTES} bytes"
        longest = (int(np.diff(text_bytes(each)[1]).max()) if is_text(each) else 50 for each in columns.values())
        if 6 * (sum(longest) + sum(map(len, columns))) + BESIDES_BYTES > self.max_message_bytes:  # escaped, at worst
            sizes = sum(np.diff(text_bytes(as_json.joined(as_json.members({n: v})))[1]) for n, v in columns.items())
            yield (
                np.asarray(sizes) + BESIDES_BYTES > self.max_message_bytes,
                "this row is larger than max_message_bytes",
            )

    def subjects(self, columns: Mapping[str, Array], size: int) -> Array:
        parts = [_tokens(columns[part]) if at % 2 else part for at, part in enumerate(_COLUMN.split(self.subject))]
        return as_json.joined(parts) if len(parts) > 1 else pa.repeat(self.subject, size)

    def bodies(self, table: Table, columns: Mapping[str, Array]) -> Array:
        time = self.time or "_ingested_at"
        fields = (
            [*self.fields, *provenance()] if self.fields else [n for n in columns if n not in (*self.tags, self.time)]
        )
        nested = [name for name, column in table.columns.items() if column.type == "json"]
        return as_json.joined(
            [
                f'{{"name":{json.dumps(self.name or table.name)},"tags":',
                *as_json.members({name: as_text(columns[name]) for name in self.tags}),
                ',"fields":',
                *as_json.members({name: columns[name] for name in fields}, nested),
                ',"time":',
                *as_json.value(columns[time]),
                "}",
            ]
        )

    def open(self, root: Path, tables: Sequence[Table]) -> Subject:
        return Subject(self, root, tables[0])

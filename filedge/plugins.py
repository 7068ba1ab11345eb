"""The names that another package may import, to add a reader, a step, an aspect or an exporter."""

from filedge.aspects.protocol import Aspect, Observation, Observer, Setting, Span
from filedge.definition.items import Column, Columns, Item
from filedge.definition.options import Effect
from filedge.definition.yaml.document import Flaw
from filedge.engine.kinds import KINDS
from filedge.errors import DataError, SurroundingsError, TransientError, UsageError, environment_errors
from filedge.exporters.protocol import (
    Commit,
    Destination,
    Exporter,
    Marker,
    MarkerState,
    Migratable,
    Readable,
    Replaceable,
    Retractable,
    Table,
    deliveries_of,
)
from filedge.readers.protocol import (
    Chunk,
    Format,
    MalformedRecord,
    Parsed,
    Reader,
    ReadMetadata,
    SniffedStructure,
    SourceFile,
)
from filedge.rows.batch import Batch, Rows
from filedge.steps.protocol import Removal, Step, Verdict

__all__ = [
    "KINDS",
    "Aspect",
    "Batch",
    "Chunk",
    "Column",
    "Columns",
    "Commit",
    "DataError",
    "Destination",
    "Effect",
    "Exporter",
    "Flaw",
    "Format",
    "Item",
    "MalformedRecord",
    "Marker",
    "MarkerState",
    "Migratable",
    "Observation",
    "Observer",
    "Parsed",
    "ReadMetadata",
    "Readable",
    "Reader",
    "Removal",
    "Replaceable",
    "Retractable",
    "Rows",
    "Setting",
    "SniffedStructure",
    "SourceFile",
    "Span",
    "Step",
    "SurroundingsError",
    "Table",
    "TransientError",
    "UsageError",
    "Verdict",
    "deliveries_of",
    "environment_errors",
]

"""`tracing`: OpenTelemetry spans, over OTLP.

It fills in OpenTelemetry's own messages, without the SDK. The SDK drops spans that it cannot send, where an aspect
must fail or keep them, and importing it would add a tenth to a large load.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import unquote

from filedge.aspects.protocol import Observer, Setting, Span
from filedge.aspects.remote import Caller, Remote, Service
from filedge.definition.model import AnyCase
from filedge.errors import extra

SPANS_A_CALL = 1_000
_EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
_PARENT = re.compile(r"00-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}")


class Tracing(Remote):
    """Sends a span for the run, each file and each step, with the metadata as attributes. Needs the extra `tracing`."""

    sees: ClassVar = "spans"
    transient: ClassVar = {429, 502, 503, 504}  # OTLP forbids repeating any other

    endpoint: Service | None = None
    """The collector's base URL, or a placeholder. Default: OpenTelemetry's variables, or else its port on localhost."""
    protocol: Annotated[Literal["http/protobuf", "grpc"], AnyCase] = "http/protobuf"
    """The kind of OTLP. `grpc` needs the extra `grpc` too."""

    def open(self, setting: Setting) -> Tracer:
        return Tracer(self, setting)


def _pairs(variable: str) -> dict[str, str]:
    pairs = (each.partition("=") for each in os.environ.get(variable, "").split(",") if "=" in each)
    return {key.strip(): unquote(value.strip()) for key, _, value in pairs}


class Tracer(Observer):
    def __init__(self, options: Tracing, setting: Setting) -> None:
        self.setting, grpc = setting, options.protocol == "grpc"
        self.messages = extra("tracing", "opentelemetry.proto.collector.trace.v1.trace_service_pb2", setting.id)
        whole, base = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"
        variable = None if options.endpoint else next((name for name in (whole, base) if os.environ.get(name)), None)
        endpoint = options.endpoint or (f"env:{variable}" if variable else f"http://localhost:{4317 if grpc else 4318}")
        self.path = _EXPORT if grpc else "" if variable == whole else "/v1/traces"
        # Those headers are for the collector that the variables name, and may hold its key.
        headers = _pairs("OTEL_EXPORTER_OTLP_HEADERS") | _pairs("OTEL_EXPORTER_OTLP_TRACES_HEADERS")
        self.caller = Caller(options, endpoint, setting.root, grpc, {} if options.endpoint else headers)
        self.parent = _PARENT.fullmatch(os.environ.get("TRACEPARENT", ""))

    def record(self, spans: Sequence[Span]) -> None:
        spans = [span for span in spans if span.file_hash or not span.step]
        service = {"service.name": os.environ["OTEL_SERVICE_NAME"]} if os.environ.get("OTEL_SERVICE_NAME") else {}
        resource = {"service.name": "filedge"} | _pairs("OTEL_RESOURCE_ATTRIBUTES") | service
        for at in range(0, len(spans), SPANS_A_CALL):
            scope = {"scope": {"name": "filedge"}, "spans": list(map(self._span, spans[at : at + SPANS_A_CALL]))}
            own = {"resource": {"attributes": list(_attributes(resource))}, "scope_spans": [scope]}
            request = self.messages.ExportTraceServiceRequest(resource_spans=[own])
            self.caller.call(self.path, request.SerializeToString(), "application/x-protobuf")

    def _span(self, span: Span) -> dict[str, Any]:
        definition = self.setting.definition
        facts: dict[str, Any] = {"pipeline": self.setting.pipeline, "definition_id": definition.id}
        facts["rows"] = {"in": span.rows_in, "out": span.rows_out, "rejected": span.rejected, "dropped": span.dropped}
        if span.file_hash:
            facts["file"] = {"name": span.file_name, "hash": span.file_hash}
        if span.step:
            step = definition.steps.get(span.step)
            name, parent, metadata = span.step, _id(span.run, span.file_hash, ""), step and step.options.metadata
            facts |= {"step": span.step, "busy_seconds": span.seconds}
        elif span.file_hash:
            name, parent, metadata = "file", _id(span.run, "", ""), None
        else:
            name, parent = f"run {self.setting.pipeline}", bytes.fromhex(self.parent[2]) if self.parent else b""
            metadata = definition.metadata
        if metadata:
            facts |= metadata.model_dump(mode="json", exclude_defaults=True)
        return {
            "trace_id": bytes.fromhex(self.parent[1] if self.parent else span.run),
            "span_id": _id(span.run, span.file_hash, span.step),
            "parent_span_id": parent,
            "name": name,
            "kind": "SPAN_KIND_INTERNAL",
            "start_time_unix_nano": span.start,
            "end_time_unix_nano": span.end,
            "attributes": list(_attributes(facts, "filedge.")),
            # A failure's reason quotes values, and so stays in the audit.
            "status": {"code": "STATUS_CODE_ERROR" if span.failed else "STATUS_CODE_UNSET"},
        }

    def close(self) -> None:
        self.caller.close()


def _id(*parts: str) -> bytes:
    return hashlib.sha256("\0".join(parts).encode()).digest()[:8]


def _attributes(facts: Mapping[str, Any], prefix: str = "") -> Iterator[dict[str, Any]]:
    for key, value in facts.items():
        if isinstance(value, Mapping):
            yield from _attributes(value, f"{prefix}{key}.")
        elif value is not None:
            yield {"key": f"{prefix}{key}", "value": _value(value)}


def _value(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {"array_value": {"values": [_value(each) for each in value]}}
    if isinstance(value, bool | float) or (isinstance(value, int) and abs(value) < 2**63):
        return {{bool: "bool_value", int: "int_value", float: "double_value"}[type(value)]: value}
    return {"string_value": str(value)}

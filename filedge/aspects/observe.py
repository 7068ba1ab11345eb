"""`observe`: each batch as unary calls to a remote service."""

from __future__ import annotations

import hashlib
import json
from typing import Annotated, Literal

from pydantic import Field

from filedge.aspects import wire_format
from filedge.aspects.protocol import Observation, Observer, Setting
from filedge.aspects.remote import Caller, Remote, Service
from filedge.definition.model import AnyCase
from filedge.errors import DataError
from filedge.libraries import np
from filedge.rows.arrays import slices, text_bytes


class Observe(Remote):
    """Sends the rows to `Observe<Item>SideEffectService`, which `filedge proto` defines. Its reply changes nothing."""

    url: Service
    """The service's address, or a placeholder for it. `https://` is TLS, for gRPC too."""
    transport: Annotated[Literal["rest", "grpc"], AnyCase] = "rest"
    """JSON over HTTP, or gRPC, which needs the extra `grpc`."""
    max_message_bytes: Annotated[int, Field(ge=1024, le=1 << 30)] = 1_000_000
    """A larger batch is split. The default passes the usual limits of gRPC and nginx."""

    def open(self, setting: Setting) -> Sender:
        return Sender(self, setting)


class Sender(Observer):
    def __init__(self, options: Observe, setting: Setting) -> None:
        self.setting, self.most, grpc = setting, options.max_message_bytes, options.transport == "grpc"
        self.caller = Caller(options, options.url, setting.root, grpc, {})
        self.encoding = wire_format.Protobuf() if grpc else wire_format.Json()
        self.names = wire_format.type_names(setting.definition)

    def observe(self, observation: Observation) -> None:
        about = {"pipeline": self.setting.pipeline, **observation.about, "idempotency_key": "0" * 64}
        envelope = {field: str(about[field]) for field in wire_format.ENVELOPE}
        room = self.most - len(self.encoding.message(envelope, b""))
        method = wire_format.method(self.names.get(observation.item, ""))
        for rows in slices(observation.rows):
            data, ends = text_bytes(self.encoding.rows(rows))
            start = 0
            while start < len(rows):
                end = int(np.searchsorted(ends, int(ends[start]) + room, "right")) - 1
                if end <= start:
                    raise DataError(
                        f"this row is larger than max_message_bytes, {self.most:,}",
                        rows[wire_format.LINE][start].as_py(),
                    )
                encoded = data[ends[start] : ends[end]].tobytes()
                # The same rows at the same place have the same key, in any run.
                place = json.dumps(
                    [self.setting.id, envelope, observation.part, rows[wire_format.LINE][0].as_py(), start]
                )
                key = hashlib.sha256(place.encode() + encoded).hexdigest()
                body = self.encoding.message(envelope | {"idempotency_key": key}, encoded)
                self.caller.call(method, body, self.encoding.content_type, key)
                start = end

    def close(self) -> None:
        self.caller.close()

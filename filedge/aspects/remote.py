"""Unary calls to a service, over HTTP or gRPC, with its errors sorted into those that may pass and those that stay."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from filedge.aspects.protocol import Aspect
from filedge.definition.model import MayBeEmpty, Name
from filedge.definition.options import Retry
from filedge.definition.yaml.document import Flaw
from filedge.errors import (
    DataError,
    FiledgeError,
    SurroundingsError,
    TransientError,
    UsageError,
    environment_errors,
    extra,
)
from filedge.workspace.placeholders import Placeholder, is_placeholder, required

_URL = re.compile(r"https?://[!-?A-~]+", re.IGNORECASE)  # with no user or password
_TOKEN = re.compile(r"[A-Za-z0-9_.-]+")
_GRPC_ROOTS = "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"


def _service(text: str) -> str:
    if not is_placeholder(text) and (not _URL.fullmatch(text) or "?" in text):
        raise ValueError("must be an http:// or https:// URL with no password or query, or else a placeholder")
    return text


Service = Annotated[Name, AfterValidator(_service)]


class Remote(Aspect):
    # The HTTP statuses that may pass. 409 is a call whose key is still being worked on.
    transient: ClassVar[Collection[int]] = {408, 409, 425, 429, *range(500, 600)}

    headers: Annotated[dict[Name, Placeholder], MayBeEmpty] = Field(default_factory=dict)
    """Headers to send, each with a placeholder for its value, such as `{Authorization: "env:TOKEN"}`."""
    timeout: Annotated[float, Field(gt=0, le=3600)] = 10
    """The seconds that one call may take."""
    retry: Annotated[Retry, MayBeEmpty] = Retry.model_construct(attempts=3)
    """How to try again after a transient error."""

    def flaws(self) -> Iterator[Flaw]:
        for name in self.headers:
            if not _TOKEN.fullmatch(name):
                yield Flaw(("headers", name), "a header's name must be letters, digits and hyphens.", at_name=True)


class Caller:
    """Messages never repeat a URL that came from a placeholder, or anything that the service says."""

    def __init__(self, options: Remote, service: str, root: Path, grpc: bool, headers: Mapping[str, str]) -> None:
        self.where, self.timeout = service, options.timeout
        self.url = required(service, root) if is_placeholder(service) else service
        self.headers = {**headers, **{name: required(each, root) for name, each in options.headers.items()}}
        self.transient = options.transient
        if not _URL.fullmatch(self.url):
            raise UsageError(f"{service} must be an http:// or https:// URL", advice="Send a password with headers.")
        if not _has_host(self.url):
            raise UsageError(f"{service} has no valid host and port")
        if not all(value.isascii() and value.isprintable() for value in self.headers.values()):
            raise UsageError(f"a header for {service} is not one line of ASCII", advice="Correct its value.")
        self.roots = _GRPC_ROOTS if grpc and os.environ.get(_GRPC_ROOTS) else "SSL_CERT_FILE"
        self.channel = self._channel() if grpc else None

    def _channel(self) -> Any:
        os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # or it logs each failed handshake
        self.grpc, parts = extra("grpc", "grpc", self.where), urlsplit(self.url)
        options = [("grpc.max_receive_message_length", -1), ("grpc.initial_reconnect_backoff_ms", 100)]
        if parts.scheme == "https":
            with environment_errors(self.roots):  # gRPC does not look at SSL_CERT_FILE by itself
                roots = Path(path).read_bytes() if (path := os.environ.get(self.roots)) else None
            if roots is not None and b"CERTIFICATE-" not in roots:
                raise UsageError(
                    f"{self.roots} names a file with no certificate", advice="Give it the path of a PEM file."
                )
            return self.grpc.secure_channel(parts.netloc, self.grpc.ssl_channel_credentials(roots), options)
        return self.grpc.insecure_channel(parts.netloc, options)

    def close(self) -> None:
        if self.channel:
            self.channel.close()

    def call(self, path: str, body: bytes, content_type: str, key: str | None = None) -> None:
        """The reply's content is never looked at."""
        headers = self.headers | ({"Idempotency-Key": key} if key else {})
        if self.channel:
            self._grpc(path, body, headers)
        else:
            self._post(path, body, {"Content-Type": content_type, "User-Agent": "filedge", **headers})

    def _grpc(self, path: str, body: bytes, headers: Mapping[str, str]) -> None:
        try:
            metadata = [(name.lower(), value) for name, value in headers.items()]
            self.channel.unary_unary(path)(body, timeout=self.timeout, metadata=metadata)  # type: ignore[union-attr]
        except self.grpc.RpcError as error:
            status, details = error.code().name, error.details() or ""
            if status == "UNAVAILABLE" and re.search("CERTIFICATE_VERIFY_FAILED|Hostname Verification", details):
                raise self._untrusted() from None
            too_large = "larger than max" in details
            raise self._error(413 if too_large else _LIKE.get(status, 400), status, path) from None

    def _post(self, path: str, body: bytes, headers: Mapping[str, str]) -> None:
        import http.client
        import ssl
        import urllib.request

        # With no handler for redirects: a POST that is redirected becomes a GET, and would be lost.
        opener, parts = urllib.request.OpenerDirector(), urlsplit(self.url)
        opener.add_handler(urllib.request.ProxyHandler())
        opener.add_handler(urllib.request.HTTPSHandler() if parts.scheme == "https" else urllib.request.HTTPHandler())
        url = parts._replace(path=parts.path.rstrip("/") + path).geturl() if path else self.url
        try:
            with opener.open(urllib.request.Request(url, body, dict(headers)), timeout=self.timeout) as reply:
                status, wait = reply.status, reply.headers.get("Retry-After", "")
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise self._untrusted() from None
            slow = isinstance(cause, TimeoutError)
            said = f"gave no answer in {self.timeout:g} s" if slow else "cannot be reached, or broke off"
            raise TransientError(f"{self.where} {said}") from None
        if not 200 <= status < 300:
            raise self._error(status, f"HTTP {status}", path, int(wait) if wait.isdecimal() else 0)

    def _untrusted(self) -> FiledgeError:
        return SurroundingsError(
            f"{self.where} has a certificate that is not trusted",
            advice="It must be in date and for that host, and a private CA must be in the PEM file that "
            f"{self.roots} names.",
        )

    def _error(self, status: int, said: str, path: str, wait: int = 0) -> FiledgeError:
        if status in (404, 405, 501):
            return SurroundingsError(f"{self.where} has no service {path} ({said})")
        if status == 413:
            return SurroundingsError(
                f"{self.where} takes no message that large ({said})", advice="Lower max_message_bytes."
            )
        if status in self.transient:
            return TransientError(f"{self.where} is unavailable or too slow ({said})", wait)
        if status == 422:
            return DataError(f"{self.where} refuses these rows ({said})")
        return SurroundingsError(f"{self.where} refuses the call ({said})")


# gRPC's codes, as the HTTP statuses that are dealt with alike.
_LIKE = {"UNIMPLEMENTED": 404, "INVALID_ARGUMENT": 422} | dict.fromkeys(
    ("UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED", "ABORTED", "CANCELLED"), 503
)


def _has_host(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.hostname and parts.hostname.encode("idna")) and parts.port != 0
    except ValueError:
        return False

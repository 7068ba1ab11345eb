"""`observe` with https://, against servers whose certificates come from a private CA."""

import os
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
import pytest

from tests import certificates

GRPC_ROOTS = "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"


@contextmanager
def rest_port(folder, bodies):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response_only(200)
            self.end_headers()

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port
        server.shutdown()


@contextmanager
def grpc_port(folder, bodies):
    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            return grpc.unary_unary_rpc_method_handler(lambda body, context: bodies.append(body) or b"")

    server = grpc.server(ThreadPoolExecutor(1), [Handler()])
    pair = (folder / "server.key").read_bytes(), (folder / "server.pem").read_bytes()
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    server.start()
    yield port
    server.stop(0).wait()


@contextmanager
def observed(space, transport, roots="SSL_CERT_FILE", **certificate):
    """The bodies that the service takes. The variable `roots` names its CA."""
    for name in ("SSL_CERT_FILE", GRPC_ROOTS):
        os.environ.pop(name, None)
    folder, bodies = certificates.issue(space.root.parent, **certificate), []
    with (grpc_port if transport == "grpc" else rest_port)(folder, bodies) as port:
        os.environ.update({"URL": f"https://127.0.0.1:{port}", roots: str(folder / "ca.pem")})
        aspects = {"observe.all": {"url": "env:URL", "transport": transport}}
        space.define({"k": "string"}, aspects=aspects).land("a.csv", "k\nseen\n")
        yield bodies


@pytest.mark.parametrize("how", [("rest", "SSL_CERT_FILE"), ("grpc", "SSL_CERT_FILE"), ("grpc", GRPC_ROOTS)])
def test_a_private_ca_is_trusted_once_it_is_named(space, how):
    with observed(space, *how) as bodies:
        space.run()
    assert b"seen" in bodies[0]


@pytest.mark.parametrize("transport", ["rest", "grpc"])
@pytest.mark.parametrize("flaw", [{"roots": "UNREAD"}, {"address": "127.0.0.2"}, {"days": -1}], ids=str)
def test_a_certificate_that_is_not_trusted_gets_no_rows_and_no_second_try(space, transport, flaw):
    with observed(space, transport, **flaw) as bodies:
        said = space.filedge("run", expect=3).output
    assert "certificate that is not trusted" in said and "SSL_CERT_FILE" in said
    assert not bodies and "tries" not in said and "127.0.0.1" not in said


def test_a_ca_file_with_no_certificate_says_so(space):
    with observed(space, "grpc"):
        os.environ["SSL_CERT_FILE"] = str(space.config)
        assert "SSL_CERT_FILE names a file with no certificate" in space.filedge("run", expect=2).output

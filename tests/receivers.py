"""Real HTTP and gRPC servers on loopback, which can also be slow, fail or die."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import grpc


class Receiver:
    """`script` has what to do with the next calls: a status, "slow" or "die". After those it answers `usual`."""

    def __init__(self):
        self.calls, self.script, self.usual = [], [], None

    def next(self, path, headers, body):
        action = self.script.pop(0) if self.script else self.usual
        self.calls.append(SimpleNamespace(path=path, headers=headers, body=body, taken=action is None))
        if action == "slow":
            time.sleep(0.6)
        return action

    @property
    def taken(self):
        return [call for call in self.calls if call.taken]


@contextmanager
def http_receiver():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            headers = {name.lower(): value for name, value in self.headers.items()}
            action = receiver.next(self.path, headers, self.rfile.read(int(headers["content-length"])))
            if action not in ("die", "slow"):
                self.send_response(action or 200)
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(b'{"rows": [{"k": "999"}]}')

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        receiver.url = f"http://127.0.0.1:{server.server_port}"
        yield receiver
        server.shutdown()


@contextmanager
def grpc_receiver(*services):
    """Each service is a descriptor from code that protoc generated."""
    from google.protobuf.message_factory import GetMessageClass

    receiver, server = Receiver(), grpc.server(ThreadPoolExecutor(4))

    def handler(method):
        reply = GetMessageClass(method.output_type)

        def called(request, context):
            action = receiver.next(method.full_name, dict(context.invocation_metadata()), request)
            if action == "die":
                server.stop(0)
                time.sleep(0.2)
            elif isinstance(action, grpc.StatusCode):
                context.abort(action, "no")
            return reply()

        parse = GetMessageClass(method.input_type).FromString
        return grpc.unary_unary_rpc_method_handler(called, parse, reply.SerializeToString)

    for service in services:
        methods = {method.name: handler(method) for method in service.methods}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, methods)])
    receiver.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield receiver
    server.stop(0).wait()


def compiled(text, folder):
    """The file descriptor that protoc makes of these definitions."""
    from google.protobuf import descriptor_pb2, descriptor_pool

    (folder / "observe.proto").write_text(text)
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--descriptor_set_out=observe.bin", "observe.proto"]
    subprocess.run(command, cwd=folder, check=True)
    [file] = descriptor_pb2.FileDescriptorSet.FromString((folder / "observe.bin").read_bytes()).file
    return descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())

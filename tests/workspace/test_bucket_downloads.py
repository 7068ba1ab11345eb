"""An object is downloaded as it is stored, and at the length that is listed."""

import gzip
import hashlib
import http.client
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from filedge.sources import entries
from tests.programs import S3, Azure, Gcs, shared
from tests.workspace.test_buckets import Bucket

KEYS = list(range(5_000))
PACKED = gzip.compress(("k\n" + "".join(f"{k}\n" for k in KEYS)).encode(), mtime=0)


@pytest.fixture(params=["small", "large", "in parts"])
def size(request, monkeypatch):
    if request.param != "small":
        monkeypatch.setattr(entries, "SMALL_BYTES", 100)
    if request.param == "in parts":
        monkeypatch.setattr("filedge.sources.bucket.PART_BYTES", 4_000)


@pytest.fixture
def gcs(space):
    """The emulator behind a proxy, since it ignores Content-Encoding. `alter` changes the body of a download.

    The proxy serves `packed.csv` as cloud.google.com/storage/docs/transcoding says that such an object is served.
    """
    bucket = Bucket(space, shared(Gcs))
    bucket.alter = lambda content: content

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            onward = http.client.HTTPConnection("127.0.0.1", bucket.server.port)
            onward.request(self.command, self.path, body, dict(self.headers))
            with onward.getresponse() as reply:
                status, headers, content = reply.status, dict(reply.getheaders()), reply.read()
            if "alt=media" in self.path and "a.csv" in self.path:
                content = bucket.alter(content)
            elif "alt=media" in self.path and "packed.csv" in self.path:
                if "gzip" in self.headers.get("Accept-Encoding", ""):
                    headers["Content-Encoding"] = "gzip"
                else:
                    status, headers, content = 200, {}, gzip.decompress(PACKED)
            self.send_response_only(status)
            for name, value in headers.items():
                if name.lower() != "content-length":
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        bucket.watch = lambda: os.environ.update(STORAGE_EMULATOR_HOST=f"http://127.0.0.1:{server.server_port}")
        yield bucket
        server.shutdown()


def loads_whole_and_once(bucket):
    space = bucket.space.define({"k": "integer"})
    assert [space.run("--dir", f"{bucket.uri}/in")["files"]["committed"] for _ in range(2)] == [1, 0]
    assert space.keys("parquet") == KEYS
    assert space.records()[0]["_source_file_hash"] == hashlib.sha256(PACKED).hexdigest()
    space.filedge("original", "packed.csv", "--out", "back", expect=0)
    assert (space.root / "back").read_bytes() == PACKED
    space.filedge("reload", "packed.csv", "--reason", "test", expect=0)
    assert space.keys("parquet") == KEYS


def test_content_encoding_in_gcs(gcs, size):
    gcs.store.pipe_file(f"{gcs.name}/in/packed.csv", PACKED, fixed_key_metadata={"content_encoding": "gzip"})
    gcs.watch()
    loads_whole_and_once(gcs)


def test_content_encoding_in_s3(space, size):
    bucket = Bucket(space, shared(S3))
    bucket.store.pipe_file(f"{bucket.name}/in/packed.csv", PACKED, ContentEncoding="gzip")
    loads_whole_and_once(bucket)


def test_content_encoding_in_azure(space, size):
    from azure.storage.blob import BlobClient, ContentSettings

    bucket = Bucket(space, shared(Azure))
    address = os.environ["AZURE_STORAGE_CONNECTION_STRING"]
    with BlobClient.from_connection_string(address, bucket.name, "in/packed.csv") as blob:
        blob.upload_blob(PACKED, content_settings=ContentSettings(content_encoding="gzip"))
    loads_whole_and_once(bucket)


@pytest.mark.parametrize(
    "alter", [lambda content: content[:-5], lambda content: content + b"7\n"], ids=["short", "long"]
)
def test_a_download_of_another_length_loads_nothing_and_holds_up_no_other(gcs, size, alter):
    gcs.land("a.csv", *KEYS)
    gcs.land("b.csv", -1)
    gcs.watch()
    gcs.alter, space, folder = alter, gcs.space.define({"k": "integer"}), f"{gcs.uri}/in"
    said = space.filedge("run", "--dir", folder, expect=3).output
    assert ("a.csv cannot be read: the bucket sent" in said, space.keys("parquet")) == (True, [-1])
    assert "the bucket sent" in space.filedge("validate", f"{folder}/a.csv", expect=3).output
    gcs.alter = lambda content: content
    space.run("--dir", folder)
    assert space.keys("parquet") == [-1, *KEYS]

"""Object storage, against emulators of S3, Google Cloud Storage and Azure on loopback."""

import http.client
import io
import itertools
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pyarrow.parquet as pq
import pytest

from filedge.sources import entries
from tests.programs import PASSWORD, S3, Azure, Gcs, shared


class Bucket:
    def __init__(self, space, server):
        os.environ |= server.environment()
        fsspec.config.set_conf_env(fsspec.config.conf)
        self.space, self.server, self.name = space, server, f"b{os.urandom(6).hex()}"
        self.uri = f"{server.scheme}://{self.name}"
        fsspec.get_filesystem_class(server.scheme).clear_instance_cache()
        self.store = fsspec.filesystem(server.scheme, use_listings_cache=False, skip_instance_cache=True)
        self.store.mkdir(self.name)

    def define(self, kinds=("parquet",), **sections):
        self.space.define({"k": "integer"}, to={kind: {"dir": f"{self.uri}/{kind}/"} for kind in kinds}, **sections)
        registry = self.space.root / "pipeline-registry.yaml"
        registry.write_text(
            registry.read_text().replace("./landing", f"{self.uri}/in").replace("./audit-exports", self.uri)
        )
        return self.space

    def land(self, name, *keys):
        self.store.pipe_file(f"{self.name}/in/{name}", ("k\n" + "".join(f"{k}\n" for k in keys)).encode())

    def keys(self, folder="parquet"):
        files = [name for name in self.store.find(f"{self.name}/{folder}") if name.endswith(".parquet")]
        return sorted(
            k for name in files for k in pq.read_table(io.BytesIO(self.store.cat_file(name)))["k"].to_pylist()
        )


@pytest.fixture(params=[S3, Gcs, Azure])
def bucket(request, space):
    return Bucket(space, shared(request.param))


@pytest.fixture
def s3(space):
    return Bucket(space, shared(S3))


@pytest.fixture
def proxy(s3):
    """It stands before S3. `before(method, path)` can act, and can give a status to answer with."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            server.requests.append((self.command, self.path))
            if status := server.before(self.command, self.path):
                headers, content = [("Content-Length", "36")], b"<Error><Code>SlowDown</Code></Error>"
            else:
                onward = http.client.HTTPConnection("127.0.0.1", s3.server.port)
                onward.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Expect"})
                with onward.getresponse() as reply:
                    status, headers, content = reply.status, reply.getheaders(), reply.read()
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content * (self.command != "HEAD"))

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward
        protocol_version = "HTTP/1.1"

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.before = [], lambda method, path: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


def test_from_a_bucket_to_a_bucket(bucket, monkeypatch):
    monkeypatch.setattr(entries, "SMALL_BYTES", 20)
    space = bucket.define(["parquet", "csv", "ndjson"], aspects={"persistence.all": {"dir": f"{bucket.uri}/kept"}})
    assert space.filedge("healthcheck").exit_code == space.run()["files"]["committed"] == 0
    for name, keys in (
        ("a [1] é+.csv", [1]),
        ("b.csv", [2]),
        ("large.csv", range(10, 200)),
        ("c.csv.part", [3]),
        ("sub/d.csv", [4]),
    ):
        bucket.land(name, *keys)
    assert [space.run()["files"]["committed"] for _ in range(2)] == [3, 0]
    assert bucket.keys() == bucket.keys("kept") == [1, 2, *range(10, 200)]
    bucket.land("b.csv", 2, 5)
    space.run()
    space.filedge("undo", "large.csv", "--reason", "test", "--yes", expect=0)
    space.filedge("reload", "a [1] é+.csv", "--reason", "test", expect=0)
    assert (bucket.keys(), space.json("verify")["ok"]) == ([1, 2, 5], True)
    assert not bucket.store.find(f"{bucket.name}/parquet/_filedge/staged")
    space.filedge("export-audit", expect=0)
    assert b"large.csv" in bucket.store.cat_file(f"{bucket.name}/t/index.html")


def test_an_archive_in_a_bucket(bucket, monkeypatch):
    monkeypatch.setattr(entries, "SMALL_BYTES", 20)
    space = bucket.define(source={"archive": {"dir": f"{bucket.uri}/vault"}})
    for name, keys in (("a.csv", [1]), ("b.csv", [2]), ("large.csv", range(10, 200))):
        bucket.land(name, *keys)
    space.run()
    bucket.store.rm(bucket.store.find(f"{bucket.name}/in"))
    space.lose_audit()
    space.filedge("rebuild-audit", "--reason", "test", expect=0)
    assert space.json("reload", "--all-files", "--reason", "test")["files"]["committed"] == 3
    assert (bucket.keys(), (space.root / "state/t/archive").exists()) == ([1, 2, *range(10, 200)], False)


def test_a_sample_in_a_bucket(bucket):
    bucket.land("Orders_2031.csv", 1, 2)
    space, sample = bucket.space, f"{bucket.uri}/in/Orders_2031.csv"
    assert "cp " not in space.filedge("author", sample, "--yes", "--watch", f"{bucket.uri}/in", expect=0).output
    assert f"sample: {sample}" in (space.root / "pipelines/orders/pipeline.yaml").read_text().replace('"', "")
    space.filedge("validate", sample, expect=0)
    space.filedge("check", expect=0)
    assert space.run()["rows"]["delivered"] == 2
    assert "there is no such file" in space.filedge("validate", f"{sample}x", expect=2).output


def test_a_bucket_that_is_not_there(bucket):
    said = bucket.define().filedge("run", "--dir", f"{bucket.uri}x/in", expect=3).output
    assert (f"{bucket.uri}x" in said, PASSWORD in said) == (True, False)


@pytest.mark.long
def test_listing_is_paged_and_a_known_object_is_not_downloaded_again(s3, proxy):
    s3.store.pipe({f"{s3.name}/in/{at:04}.txt.not": b"" for at in range(1_010)})
    for name in ("z.csv", "z?#%41.csv"):
        s3.land(name, len(name))
    space = s3.define()
    assert space.run()["rows"]["delivered"] == 2
    proxy.requests.clear()
    assert space.run()["files"]["skipped"] == 2
    assert [(method, "list-type=2" in path) for method, path in proxy.requests] == [("GET", True)] * 2


@pytest.mark.parametrize("small", [1 << 20, 10])
def test_an_object_that_is_replaced_in_mid_read_is_left_for_the_next_run(s3, proxy, monkeypatch, small):
    monkeypatch.setattr(entries, "SMALL_BYTES", small)
    monkeypatch.setattr("filedge.sources.bucket.PART_BYTES", 8 * small)
    reads = itertools.count(1)
    s3.land("a.csv", *[1] * 100)
    proxy.before = lambda method, path: (
        (method, path[-5:]) == ("GET", "a.csv") and next(reads) == 1 + (small == 10) and s3.land("a.csv", *[2] * 100)
    )
    assert (s3.define().run()["still_changing"], s3.keys()) == (["a.csv"], [])
    s3.space.run()
    assert s3.keys() == [2] * 100


def test_throttling_is_retried(s3, proxy):
    s3.land("a.csv", 1)
    throttled = set()

    def once(method, path):
        status = None if method in throttled else 503
        throttled.add(method)
        return status

    proxy.before = once
    s3.define().run()
    assert (s3.keys(), {"GET", "PUT"} <= throttled) == ([1], True)


@pytest.mark.long
def test_a_kill_at_any_point_shows_no_half_upload_and_the_next_run_completes(s3):
    space = s3.define()
    for point in itertools.count(2, 2):
        s3.land(f"{point}.csv", point, -point)
        killed = space.crash(point, "run")
        assert sum(s3.keys()) == 0
        space.run()
        assert s3.keys() == [k for k in range(-point, point + 1, 2) if k]
        if not killed:
            break
    assert (point > 7, s3.store.find(f"{s3.name}/parquet/_filedge/staged")) == (True, [])


def test_a_file_that_fails_late_leaves_no_object_and_no_upload(s3):
    s3.land("a.csv", *range(1_500_000), "x")
    s3.define().run(expect=1)
    assert (s3.store.find(f"{s3.name}/parquet"), s3.store.list_multipart_uploads(s3.name)) == ([], [])


@pytest.mark.parametrize(
    "uri", [f"s3://key:{PASSWORD}@bucket/x", f"az://c/x?sig={PASSWORD}", "ftp://host/x", "s3:///x"]
)
def test_a_uri_with_a_secret_or_of_another_kind_is_refused(space, uri):
    said = space.define({"k": "integer"}, to={"parquet": {"dir": uri}}).filedge("plan", expect=2).output
    said += space.define({"k": "integer"}).filedge("run", "--dir", uri, expect=2).output
    assert (said.count("s3://, gs:// or az://"), PASSWORD in said) == (2, False)

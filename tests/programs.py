"""The outside programs that some tests need. `.ci/run` installs them."""

import asyncio
import base64
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from decimal import Decimal
from functools import cache
from pathlib import Path

import nats
import psycopg
import pytest

PASSWORD = "hunter2"
NODE = Path(sys.prefix, "node")  # where npm's packages are


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


class Server:
    """A program on loopback, with a folder of its own. It can be killed, and started again."""

    def __init__(self):
        self.port, self.folder, self.process = free_port(), Path(tempfile.mkdtemp()), None
        self.options = {}

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command())),
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.options,
            )
        deadline = time.monotonic() + 60
        while True:
            try:
                return self.greet()
            except OSError:
                assert time.monotonic() < deadline and self.process.poll() is None, (self.folder / "log").read_text()
                time.sleep(0.05)

    def greet(self):
        socket.create_connection(("127.0.0.1", self.port)).close()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder)


class Postgres(Server):
    def __init__(self):
        found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
        self.initdb = Path(need(found, "PostgreSQL"))
        super().__init__()
        self.url = f"postgresql://filedge:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        if os.geteuid() == 0:  # it refuses to run as root
            self.options = {"user": "postgres"}
            shutil.chown(self.folder, "postgres")
        (self.folder / "password").write_text(PASSWORD)
        options = [
            "--auth=password",
            "--pwfile=password",
            "--username=filedge",
            "--no-sync",
            "--encoding=UTF8",
            "--locale=C",
        ]
        subprocess.run(
            [self.initdb, "data", *options], cwd=self.folder, check=True, capture_output=True, **self.options
        )

    def command(self):
        return [
            self.initdb.with_name("postgres"),
            "-D",
            "data",
            "-p",
            self.port,
            "-h",
            "127.0.0.1",
            "-k",
            self.folder,
            *self.settings,
        ]

    settings = ("-F",)

    def greet(self):
        try:
            self.connect().close()
        except psycopg.OperationalError as error:
            raise OSError from error

    def connect(self, schema="public"):
        return psycopg.connect(self.url, autocommit=True, options=f"-c search_path={schema}")

    def kill(self):
        self.process.send_signal(signal.SIGQUIT)  # which ends its children too, with no checkpoint
        self.process.wait()

    def new_schema(self):
        """Its URL."""
        with self.connect() as connection:
            connection.execute(f"CREATE SCHEMA {(name := f's{os.urandom(6).hex()}')}")
        return f"{self.url}?schema={name}"


class Nats(Server):
    def __init__(self):
        self.program = need(shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin"), "nats-server")
        super().__init__()
        self.url = f"nats://filedge:{PASSWORD}@127.0.0.1:{self.port}"

    def command(self):
        return [
            self.program,
            "-js",
            "-sd",
            ".",
            "-a",
            "127.0.0.1",
            "-p",
            self.port,
            "--user",
            "filedge",
            "--pass",
            PASSWORD,
        ]

    def greet(self):
        super().greet()
        self.do(lambda js: js.account_info())

    def do(self, work):
        async def connected():
            async with await nats.connect(self.url) as client:
                return await work(client.jetstream())

        return asyncio.run(connected())

    def messages(self, stream):
        """Each subject with its body, in order."""

        async def read(js):
            with suppress(nats.js.errors.NotFoundError):
                info = await js.stream_info(stream)
                own = await js.subscribe(info.config.subjects[0], stream=stream, ordered_consumer=True)
                found = [await own.next_msg(10) for _ in range(info.state.messages)]
                return [(each.subject, json.loads(each.data, parse_float=Decimal)) for each in found]
            return []

        return self.do(read)


class S3(Server):
    scheme = "s3"

    def command(self):
        return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", self.port]

    def environment(self):
        keys = {"AWS_ACCESS_KEY_ID": "filedge", "AWS_SECRET_ACCESS_KEY": PASSWORD, "AWS_DEFAULT_REGION": "us-east-1"}
        return keys | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}"}


class Gcs(Server):
    scheme = "gs"

    def command(self):
        return [
            sys.executable,
            "-m",
            "gcp_storage_emulator",
            "start",
            "-H",
            "127.0.0.1",
            "--port",
            self.port,
            "--in-memory",
        ]

    def environment(self):
        anonymous = {"FSSPEC_GS": '{"token": "anon", "project": "test"}', "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false"}
        return anonymous | {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{self.port}"}


class Azure(Server):
    scheme = "az"
    KEY = base64.b64encode(PASSWORD.encode() * 4).decode()

    def __init__(self):
        self.program = NODE / "node_modules/.bin/azurite-blob"
        need(shutil.which("node") and self.program.exists(), "Azurite")
        super().__init__()
        self.options = {"env": os.environ | {"AZURITE_ACCOUNTS": f"filedge:{self.KEY}"}}

    def command(self):
        quiet = ["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent"]
        return [self.program, "--blobHost", "127.0.0.1", "--blobPort", self.port, *quiet]

    def environment(self):
        endpoint = f"BlobEndpoint=http://127.0.0.1:{self.port}/filedge"
        return {"AZURE_STORAGE_CONNECTION_STRING": f"AccountName=filedge;AccountKey={self.KEY};{endpoint}"}


class Dask(Server):
    """A scheduler, whose workers are processes of their own."""

    def __init__(self):
        super().__init__()
        self.address, self.workers = f"tcp://127.0.0.1:{self.port}", []

    def command(self):
        own = ["--host", "127.0.0.1", "--port", self.port, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return [sys.executable, "-m", "distributed.cli.dask_scheduler", *own]

    def add_worker(self, **environment):
        own = [
            "--host",
            "127.0.0.1",
            "--nthreads",
            "1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, *own]
        with (self.folder / "log").open("ab") as log:
            worker = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, env=os.environ | environment)
        self.workers.append(worker)

    def await_workers(self):
        from distributed import Client

        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(len(self.workers), 60)

    def kill(self):
        while self.workers:
            self.workers[-1].kill()
            self.workers.pop().wait()
        super().kill()


RUNNING = ExitStack()


@cache
def shared(kind):
    """One for all the tests of this process."""
    return RUNNING.enter_context(kind())


_PARSE = """
import { JSDOM } from "jsdom";
import { readFileSync } from "fs";
globalThis.window = new JSDOM("").window;
globalThis.document = window.document;
const { default: mermaid } = await import("mermaid");
const text = readFileSync(0, "utf8");
await mermaid.parse(text);
const { db } = await mermaid.mermaidAPI.getDiagramFromText(text);
console.log(db.getVertices().size, db.getEdges().length);
"""


def mermaid_counts(text):
    """The nodes and edges that Mermaid's own parser finds."""
    folder = NODE
    need(shutil.which("node") and (folder / "node_modules/mermaid").exists(), "Mermaid")
    done = subprocess.run(
        ["node", "--input-type=module", "--eval", _PARSE], input=text, cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-1500:]
    return tuple(map(int, done.stdout.split()))

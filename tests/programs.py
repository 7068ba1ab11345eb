"""The outside programs that some tests need. `.ci/run` installs them."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


@contextmanager
def postgres():
    """The URL of a new server on loopback."""
    initdb = need(
        shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None), "PostgreSQL"
    )
    user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, **user)

        def run(program, *arguments):
            subprocess.run(
                [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments],
                cwd=folder,
                check=True,
                stdout=subprocess.DEVNULL,
                **user,
            )

        run("initdb", "--auth=trust", "--username=filedge", "--no-sync", "--encoding=UTF8", "--locale=C")
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", f"-p {port} -h 127.0.0.1 -k {folder}")
        try:
            yield f"postgresql://filedge:hunter2@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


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
    folder = Path(sys.prefix, "mermaid")
    need(shutil.which("node") and (folder / "node_modules/mermaid").exists(), "Mermaid")
    done = subprocess.run(
        ["node", "--input-type=module", "--eval", _PARSE], input=text, cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-1500:]
    return tuple(map(int, done.stdout.split()))

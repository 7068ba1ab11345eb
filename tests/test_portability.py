"""What differs on Windows and macOS. These tests run on every system, and imitate the others where they must."""

import errno
import json
import os
import socket
import sys
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest

from filedge.errors import SurroundingsError
from filedge.workspace import files

WITHOUT_POSIX = """
import asyncio, numpy, subprocess  # these choose their own names by the system
import os, select, signal, sys

for module, names in {
    os: "EX_OK EX_TEMPFAIL O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NONBLOCK WNOHANG chown fchmod fchown fdatasync fork "
    "getegid geteuid getgid getloadavg getpgid getuid killpg mkfifo nice posix_fadvise pread pwrite register_at_fork "
    "sched_getaffinity sendfile setsid statvfs sync sysconf uname wait",
    signal: "SIGALRM SIGCHLD SIGCONT SIGHUP SIGKILL SIGPIPE SIGQUIT SIGTSTP SIGUSR1 SIGWINCH alarm setitimer",
    select: "PIPE_BUF POLLIN POLLOUT epoll kqueue poll",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource"]))
"""
COMMAND = "from filedge.cli.main import main; main()"
EVERY_HELP = """
from filedge.cli import process
from filedge.cli.main import cli

def show(command, words):
    assert cli.main([*words, "--help"], "filedge", standalone_mode=False) == 0
    for name, inner in getattr(command, "commands", {}).items():
        show(inner, [*words, name])

process.tune()
show(cli, [])
"""


def without_posix(space, code, *arguments):
    process = space.process(*arguments, python=("-c", WITHOUT_POSIX + code), encoding="utf-8")
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return output


def test_every_command_starts_without_the_posix_names(space):
    shown = without_posix(space, EVERY_HELP)
    assert shown.count("Usage: filedge") > 25
    assert "Usage: filedge dead-letters export" in shown


def test_a_sample_is_authored_and_loaded_without_the_posix_names(space):
    sample = space.land("orders.csv", "id,name\n1,Łódź \U0001f600\n2,b\n", folder=".")
    without_posix(space, COMMAND, "author", sample, "--yes")
    assert json.loads(without_posix(space, COMMAND, "run", sample, "--json"))["rows"]["delivered"] == 2
    space.land("orders_2.csv", "id,name\n3,c\n", folder="landing/orders")
    assert json.loads(without_posix(space, COMMAND, "run", "--json"))["rows"]["delivered"] == 1
    assert "Łódź \U0001f600" in without_posix(space, COMMAND, "preview", sample)


def test_scripts_can_be_imported_without_the_posix_names(space):
    code = "from filedge.steps import bash, nodejs, python, rhai; from filedge.aspects import python; print('all')"
    assert without_posix(space, code) == "all\n"


def test_a_python_script_may_print_and_raise_any_text(space, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")  # as on Windows
    script = "def transform(table):\n    print('Łódź')\n    raise ValueError('Žilina')"
    said = space.define({"k": "string"}, {"python.t": {"script": script}}).refusal("k\na\n")
    assert "Łódź | script:3: ValueError: Žilina" in said


@pytest.mark.long
@pytest.mark.parametrize("end", ["timeout", "exit", "kill"])
def test_a_scripts_own_child_ends_with_it(space, end):
    """The child holds a connection, which closes when it ends."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        child = (
            f"import socket, time; held = socket.create_connection({server.getsockname()}); "
            "print(flush=True); time.sleep(90)"
        )
        script = (
            "import subprocess, sys, time\ndef transform(table):\n"
            f"    subprocess.Popen([sys.executable, '-c', {child!r}], stdout=subprocess.PIPE).stdout.readline()\n"
            f"    time.sleep({0 if end == 'exit' else 90})\n    return table"
        )
        step = {"script": script, "timeout": 5 if end == "timeout" else 90}
        path = space.define({"k": "string"}, {"python.t": step}).land("a.csv", "k\na\n")
        server.settimeout(30)
        with space.process("run", path) as run, server.accept()[0] as connection:
            if end == "kill":
                run.kill()
            _, said = run.communicate(timeout=60)
            assert (run.returncode == 0, "ran for more than" in said) == (end == "exit", end == "timeout"), said
            connection.settimeout(10)
            with suppress(ConnectionResetError):  # which is how Windows closes it
                assert connection.recv(1) == b""


def test_a_lock_holds_against_another_process_and_dies_with_its_own(space):
    code = (
        "import pathlib, sys; from filedge.workspace.files import locked\n"
        "with locked(pathlib.Path('lock'), OSError(), 0): print('held', flush=True); import time; time.sleep(90)"
    )
    with space.process(python=("-c", code)) as holder:
        try:
            assert holder.stdout.readline() == "held\n"
            with (
                pytest.raises(SurroundingsError, match="busy"),
                files.locked(space.root / "lock", SurroundingsError("busy"), 0),
            ):
                pass
        finally:
            holder.kill()
    with files.locked(space.root / "lock", SurroundingsError("busy"), 10):
        pass


def test_files_are_listed_with_forward_slashes(tmp_path):
    files.write_atomically(tmp_path / "a" / "b" / "c", b"", parents=True)
    assert files.files_under(tmp_path) == ["a/b/c"]


def test_a_file_that_is_briefly_open_elsewhere_is_replaced(tmp_path):
    files.write_atomically(path := tmp_path / "a", b"old")
    threading.Timer(0.1, path.open("rb").close).start()
    files.write_atomically(path, b"new")
    assert path.read_bytes() == b"new"


def imitate(monkeypatch, platform):
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform=platform))


def test_windows_syncs_a_file_through_a_writable_descriptor_and_no_folder(tmp_path, monkeypatch):
    imitate(monkeypatch, "win32")
    written = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: written.append(os.write(descriptor, b"")))
    files.write_atomically(tmp_path / "a" / "b", b"new", parents=True)
    assert written == [0]


@pytest.mark.parametrize(
    ("refusal", "expected"), [(None, ["full"]), (errno.EINVAL, ["full", "plain"]), (errno.EIO, ["full", "raised"])]
)
@pytest.mark.skipif(sys.platform == "win32", reason="Windows lacks macOS's error codes")
def test_macos_flushes_the_drive_where_it_can(tmp_path, monkeypatch, refusal, expected):
    calls = []

    def fcntl(descriptor, command):
        calls.append(command)
        if refusal:
            raise OSError(refusal, os.strerror(refusal))

    imitate(monkeypatch, "darwin")
    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(fcntl=fcntl, F_FULLFSYNC="full"))
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("plain"))
    try:
        files.sync(tmp_path)
    except OSError:
        calls.append("raised")
    assert calls == expected

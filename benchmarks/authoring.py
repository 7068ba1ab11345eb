"""Time authoring: `--yes` as a whole process, and the screens in a real terminal, from a key to its answer."""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import tempfile
import termios
import time
from pathlib import Path

import timing
from inputs import FORMATS, LARGE, ONE, WIDE
from timing import FILEDGE


def headless(sample: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run([FILEDGE, "author", sample, "--yes"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started


def on_screen(sample: Path) -> tuple[float, float, list[float]]:
    """The seconds to the first paint and to the previewed sample, and those that each edit took to show."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 140, 0, 0))

    def until(text: str) -> float:
        seen = b""
        while text.encode() not in seen:
            if not select.select([ours], [], [], 60)[0]:
                raise TimeoutError(text)
            seen += os.read(ours, 1 << 16)
        return time.perf_counter()

    def quiet() -> None:
        while select.select([ours], [], [], 0.15)[0]:
            os.read(ours, 1 << 16)

    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"TERM": "xterm-256color", "XDG_STATE_HOME": folder}
        terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        started = time.perf_counter()
        with subprocess.Popen([FILEDGE, "author", sample], cwd=folder, env=environment, **terminal) as app:
            try:
                painted, ready, edits = until("Reading the sample") - started, until("delivered +") - started, []
                os.write(ours, b"2")
                # Each edit comes while the preview of the one before may still be running.
                for key, shows in [(b"r", "edited"), (b"u", "new")] * 10:
                    quiet()
                    pressed = time.perf_counter()
                    os.write(ours, key)
                    edits.append(until(f"· {shows}") - pressed)
            finally:
                app.kill()
    os.close(ours), os.close(theirs)
    return painted, ready, edits


def main() -> None:
    timing.header(
        "Sample", "`--yes`, s", "First paint, s", "Inferred and previewed, s", "Edit, median ms", "Edit, worst ms"
    )
    for source in (each for each in (ONE, LARGE, LARGE.tenfold(), FORMATS[0], WIDE) if timing.wanted(each.name)):
        whole = statistics.median(headless(source.file()) for _ in range(3))
        *seconds, edits = on_screen(source.file())
        milliseconds = (round(each(edits) * 1000) for each in (statistics.median, max))
        timing.row(source.name, *(f"{each:.2f}" for each in (whole, *seconds)), *milliseconds)


if __name__ == "__main__":
    timing.run(main, __doc__)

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

from compare import CACHE, FILEDGE, LARGE, Input


def wide_sample() -> Path:
    path = CACHE / "inputs" / "wide.csv"
    if not path.exists():
        rows = (",".join(f"{row * at % 977}{['', '.25', 'x'][at % 3]}" for at in range(500)) for row in range(400))
        path.write_text(",".join(f"c{at}" for at in range(500)) + "\n" + "".join(f"{row}\n" for row in rows) * 100)
    return path


def headless(sample: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run([FILEDGE, "author", sample, "--yes"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started


def on_screen(sample: Path) -> tuple[float, float, list[float]]:
    """The seconds to the first paint and to the rehearsed sample, and those that each edit took to show."""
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
                # Each edit comes while the rehearsal of the one before may still be running.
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
    inputs = {"100 rows": Input("one", 100), "185 MB": LARGE, "1.9 GB": Input("tenfold", 20_000_000)}
    inputs["NDJSON, 430 MB"] = Input("ndjson", 2_000_000, format="ndjson")
    samples = {name: next(each.folder().iterdir()) for name, each in inputs.items()} | {
        "500 columns, 104 MB": wide_sample()
    }
    print("| Sample | `--yes`, s | First paint, s | Inferred and rehearsed, s | Edit, median ms | Edit, worst ms |")
    print("| --- " * 6 + "|")
    for name, sample in samples.items():
        whole = statistics.median(headless(sample) for _ in range(3))
        painted, ready, edits = on_screen(sample)
        times = f"{statistics.median(edits) * 1000:.0f} | {max(edits) * 1000:.0f}"
        print(f"| {name} | {whole:.2f} | {painted:.2f} | {ready:.2f} | {times} |", flush=True)


if __name__ == "__main__":
    main()

"""`metrics`: each step's rows and time, in Prometheus's text format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar

from filedge.aspects.protocol import Aspect, Observer, Setting, Span
from filedge.definition.model import LocalPath
from filedge.definition.yaml.document import Flaw
from filedge.errors import environment_errors
from filedge.workspace.files import check_writable, make_data_folder, resolve, shown, write_atomically

_OF_STEPS = {
    "rows_in": "Rows that the step was given",
    "rows_out": "Rows that the step passed on",
    "seconds": "Time spent in the step",
}


class Metrics(Aspect):
    """Counts each step's rows in, out and removed, and its time, for the run's summary and for Prometheus."""

    sees: ClassVar = "spans"
    summarises: ClassVar = True

    file: LocalPath | None = None
    """The file for node_exporter's textfile collector. Default: `state/<pipeline>/<aspect id>.prom`."""

    def flaws(self) -> Iterator[Flaw]:
        if self.file and not self.file.endswith(".prom"):
            yield Flaw(
                ("file",), "file must end in .prom", advice="It is overwritten, and node_exporter reads no other."
            )

    def open(self, setting: Setting) -> TextFile:
        return TextFile(self, setting)


class TextFile(Observer):
    def __init__(self, options: Metrics, setting: Setting) -> None:
        usual = f"state/{setting.pipeline}/{setting.id.replace('/', '_')}.prom"
        self.path, self.setting = resolve(setting.root, options.file or usual), setting

    def record(self, spans: Sequence[Span]) -> None:
        if spans[0].file_hash:
            check_writable(self.path)  # the file is written at the end, when it would be too late to stop
            return
        make_data_folder(self.path.parent)
        with environment_errors(shown(self.path)):
            if (
                not self.path.exists() or self.path.stat().st_mtime < spans[0].end / 1e9 + 2
            ):  # else a later run wrote it
                write_atomically(self.path, "".join(self._lines(spans[0], spans[1:])).encode())

    def _lines(self, run: Span, steps: Sequence[Span]) -> Iterator[str]:
        for name, about in _OF_STEPS.items():
            yield from self._gauge(f"step_{name}", about, [({"step": s.step}, getattr(s, name)) for s in steps])
        fates = [({"step": s.step, "fate": fate}, getattr(s, fate)) for s in steps for fate in ("rejected", "dropped")]
        yield from self._gauge("step_rows_removed", "Rows that the step removed", fates)
        yield from self._gauge("run_seconds", "Time from start to end", [({}, (run.end - run.start) / 1e9)])
        yield from self._gauge("run_end_timestamp_seconds", "Time of the end", [({}, run.end / 1e9)])
        yield from self._gauge("run_success", "Whether all went well", [({}, int(not run.failed))])

    def _gauge(self, name: str, about: str, samples: Sequence[tuple[dict[str, str], float]]) -> Iterator[str]:
        yield f"# HELP filedge_{name} {about}, in the last run.\n# TYPE filedge_{name} gauge\n"
        for labels, value in samples:
            pairs = {"pipeline": self.setting.pipeline, **labels}.items()
            yield f"filedge_{name}{{{','.join(f'{key}={_label(text)}' for key, text in pairs)}}} {value}\n"


def _label(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

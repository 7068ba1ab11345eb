"""`persistence`: a step's input or output, as Parquet."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from filedge.aspects.protocol import Aspect, Observation, Observer, Setting
from filedge.definition.model import Address
from filedge.errors import environment_errors
from filedge.libraries import pa, pq
from filedge.workspace.files import location, make_data_folder, remove_folder, resolve, shown, write_atomically

_SIDES = {"before_step": "input", "after_step": "output"}


class Persistence(Aspect):
    """Keeps a step's input or output, as `<dir>/<step>/<input or output>/<file hash>/<batch>.parquet`."""

    dir: Address
    """The folder. It is created if it is not there."""

    def location(self, root: Path) -> str:
        return location(root, self.dir)

    def open(self, setting: Setting) -> Snapshots:
        return Snapshots(self, setting)


class Snapshots(Observer):
    def __init__(self, options: Persistence, setting: Setting) -> None:
        self.folder, self.steps, self.side = resolve(setting.root, options.dir), setting.steps, _SIDES[options.position]

    def begin(self, hashes: Sequence[str], replayed: bool) -> None:
        # A file that is read again may be cut into other batches, so its last snapshot goes first.
        make_data_folder(self.folder)
        with environment_errors(shown(self.folder)):
            for step in self.steps:
                for hash in hashes:
                    remove_folder(self.folder / quote(step, safe=" ") / self.side / hash)

    def observe(self, observation: Observation) -> None:
        folder = self.folder / quote(observation.step, safe=" ") / _SIDES[observation.position] / observation.file_hash
        rows, content = observation.rows, pa.BufferOutputStream()
        pq.write_table(rows.append_column("_source_file_hash", pa.repeat(observation.file_hash, len(rows))), content)
        with environment_errors(shown(self.folder)):
            write_atomically(folder / f"{observation.part:06}.parquet", content.getvalue(), parents=True)

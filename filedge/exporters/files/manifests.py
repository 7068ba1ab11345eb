"""A folder's markers: `_filedge/commits/<commit>.json`, each written once. Writing one is what makes its commit."""

from __future__ import annotations

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from filedge.exporters.protocol import Marker, MarkerState
from filedge.workspace.buckets import is_remote
from filedge.workspace.files import files_under, write_atomically

MOST_LOOSE = 100  # manifests that are read one by one, before they are copied into the index


class Manifests:
    def __init__(self, own: Path) -> None:
        self.folder, self.details, self.index = own / "commits", own / "details", own / "index.json"
        self.known: dict[str, dict[str, Any]] = {}
        self.loose = 0

    def _read(self, folder: Path, commits: list[str]) -> dict[str, Any]:
        with ThreadPoolExecutor(16 if is_remote(folder) else 1) as pool:
            return dict(
                zip(
                    commits, pool.map(lambda id: json.loads((folder / f"{id}.json").read_bytes()), commits), strict=True
                )
            )

    def all(self) -> Mapping[str, dict[str, Any]]:
        ids = [name.removesuffix(".json") for name in files_under(self.folder) if not name.startswith(".")]
        if not self.known and len(ids) > MOST_LOOSE and self.index.exists():
            self.known = json.loads(self.index.read_bytes())
        new = self._read(self.folder, [id for id in ids if id not in self.known])
        self.known, self.loose = {id: new.get(id) or self.known[id] for id in ids}, self.loose + len(new)
        return self.known

    def find(self, commit: str) -> dict[str, Any] | None:
        try:
            return dict(self._read(self.folder, [commit])[commit])
        except FileNotFoundError:
            return None

    def markers(self, *, detailed: bool = False) -> list[Marker]:
        manifests, states = self.all(), dict[tuple[str, str], str]()
        for commit, hash, state in (each for manifest in manifests.values() for each in manifest["retracted"]):
            if states.get((commit, hash)) != MarkerState.RELOADED:
                states[commit, hash] = state
        markers = [
            Marker(**marker, state=state)
            for commit, manifest in manifests.items()
            for marker in manifest["markers"]
            if (state := states.get((commit, marker["file_hash"]), MarkerState.DELIVERED)) != MarkerState.RELOADED
        ]
        if not detailed:
            return markers
        details = self._read(self.details, sorted({marker.commit_id for marker in markers}))
        return [replace(marker, detail=details[marker.commit_id][marker.file_hash]) for marker in markers]

    def prepare(self, commit: str, markers: list[Marker]) -> list[dict[str, Any]]:
        """Put the markers' bulk aside, since every run reads the rest. Returns the rest."""
        if markers:
            content = json.dumps({marker.file_hash: marker.detail for marker in markers}).encode()
            write_atomically(self.details / f"{commit}.json", content, parents=True)
        if self.loose > MOST_LOOSE:
            write_atomically(self.index, json.dumps(self.known).encode())
            self.loose = 0
        return [
            {key: value for key, value in asdict(each).items() if key not in ("state", "detail")} for each in markers
        ]

    def add(self, commit: str, manifest: Mapping[str, Any]) -> None:
        write_atomically(self.folder / f"{commit}.json", json.dumps(manifest).encode(), parents=True)

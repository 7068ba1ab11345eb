"""`cache`: a step's verdict on a file's rows, kept so that the same rows need not be worked on again."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from msgspec.structs import replace
from pydantic import Field

from filedge.aspects import cache_store
from filedge.aspects.protocol import Aspect, Observer, Setting
from filedge.definition.model import AnyCase
from filedge.definition.pipeline import Step, plain
from filedge.errors import DataError, environment_errors
from filedge.libraries import Array, np
from filedge.rows.arrays import as_text, present, text_bytes
from filedge.rows.batch import Rows
from filedge.rows.convert.spelling import Typed
from filedge.rows.verdict import Verdict
from filedge.version import __version__


class Cache(Aspect):
    """Serves a step from the user's cache folder when its input and its definition are unchanged."""

    wraps: ClassVar = True
    sees: ClassVar = "nothing"

    policy: Annotated[Literal["prefer", "require", "refresh", "bypass"], AnyCase] = "prefer"
    """Use an entry if there is one; fail the file without one; always run and store; or leave the cache alone."""
    max_megabytes: Annotated[int, Field(ge=1)] = 1000
    """Past this, the entries that were used longest ago go."""

    def open(self, setting: Setting) -> Memo:
        return Memo(self, setting)


def _digest(about: object, arrays: Iterable[Array]) -> str:
    digest = hashlib.sha256(json.dumps(about, sort_keys=True).encode())
    for array in arrays:
        digest.update(f"{array.type} {len(array)}".encode())
        for part in (present(array), *text_bytes(as_text(array).fill_null(""))):
            digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def _typed_digest(typed: Typed, own: slice) -> str:
    invalid = {cause: np.flatnonzero(where[own]).tolist() for cause, where in typed.invalid.items() if where[own].any()}
    return _digest(invalid, [typed.values[own]])


class Memo(Observer):
    def __init__(self, options: Cache, setting: Setting) -> None:
        self.policy, self.most, self.setting = options.policy, options.max_megabytes * 10**6, setting
        self.added = 0

    def call(self, step: Step, rows: Rows, run: Callable[[Rows], Verdict]) -> Verdict:
        if self.policy == "bypass" or step.effect.groups or step.effect.asserts or not len(rows):
            return run(rows)
        definition = [
            __version__,
            type(step.options).__qualname__,
            plain(step.options, {"requires", "metadata", "retry"}),
            getattr(step.options, "text", ""),
            [[name, plain(column)] for name, column in rows.columns.items()],
        ]
        folder, stretches = cache_store.folder_of(self.setting, step.id), [own for _, own in rows.by_file()]
        about = ([definition, hashlib.sha256(rows.lines[own].tobytes()).hexdigest()] for own in stretches)
        cells = ([rows.cells(name)[own] for name in rows.columns] for own in stretches)
        paths = [folder / digest for digest in map(_digest, about, cells)]
        found = [self._served(path, rows, own) for path, own in zip(paths, stretches, strict=True)]
        if missing := [at for at, verdict in enumerate(found) if verdict is None]:
            if self.policy == "require":
                raise DataError(f"{self.setting.id} has no entry for these rows", advice="Run once with policy prefer.")
            places = np.concatenate([np.arange(stretches[at].start, stretches[at].stop) for at in missing])
            fresh = self._run(
                step, rows if len(places) == len(rows) else rows.take(places), [paths[at] for at in missing], run
            )
            for at, verdict in zip(missing, fresh, strict=True):
                found[at] = verdict
        return cache_store.together([(own, verdict) for own, verdict in zip(stretches, found, strict=True) if verdict])

    def _served(self, path: Path, rows: Rows, own: slice) -> Verdict | None:
        # How text is typed depends on the rest of its file, and the engine learns the spelling from being asked.
        entry = None if self.policy == "refresh" else cache_store.read(path)
        same = entry and all(_typed_digest(rows.typed(name), own) == digest for name, digest in entry[1].items())
        return entry[0] if entry and same else None

    def _run(self, step: Step, rows: Rows, paths: list[Path], run: Callable[[Rows], Verdict]) -> list[Verdict]:
        asked: dict[str, Typed] = {}
        whole, shares = run(replace(rows, typed=lambda name: asked.setdefault(name, rows.typed(name)))), []
        for path, (_, own) in zip(paths, rows.by_file(), strict=True):
            shares.append(verdict := cache_store.share(whole, own))
            # A script that failed may not fail next time.
            if not (step.options.runs_script and any(removal.rejected for removal in verdict.removed)):
                typed = {name: _typed_digest(each, own) for name, each in asked.items()}
                with environment_errors(f"the cache, {path.parents[1]}"):
                    self.added += cache_store.write(path, verdict, typed)
        if self.added > self.most // 10:
            self.close()
        return shares

    def close(self) -> None:
        if self.added:
            self.added = 0
            cache_store.trim(list(cache_store.folder_of(self.setting).glob("*")), self.most)

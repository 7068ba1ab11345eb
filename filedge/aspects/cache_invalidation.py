"""`cache_invalidation`: forget a step's cached verdicts before a replay."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from filedge.aspects import cache_store
from filedge.aspects.protocol import Aspect, Observer, Setting
from filedge.definition.model import AnyCase
from filedge.errors import environment_errors
from filedge.workspace.files import remove_folder


class CacheInvalidation(Aspect):
    """Clears a step's cache entries before it is replayed: by `reload`, `requeue` or `dead-letters replay`."""

    sees: ClassVar = "nothing"

    position: Annotated[Literal["before_step"], AnyCase] = "before_step"
    """It always comes first."""

    def open(self, setting: Setting) -> Clearer:
        return Clearer(setting)


class Clearer(Observer):
    def __init__(self, setting: Setting) -> None:
        self.folders = [cache_store.folder_of(setting, step) for step in setting.steps]

    def begin(self, hashes: Sequence[str], replayed: bool) -> None:
        while replayed and self.folders:  # once in a run
            with environment_errors("the cache"):
                remove_folder(self.folders[-1])
            self.folders.pop()

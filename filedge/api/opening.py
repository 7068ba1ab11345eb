"""What the API's functions share: opening a session or an Audit DB, and taking one name or several."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from filedge.audit.location import AuditLocation
from filedge.audit.store import Audit
from filedge.cancellation import CancelToken
from filedge.engine.loading.report import Listener
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import storable

if TYPE_CHECKING:
    from filedge.engine.loading.mode import Mode
    from filedge.engine.loading.session import Session


def session_for(
    pipeline: Pipeline, mode: Mode, url: str | None, listener: Listener | None, cancel: CancelToken | None = None
) -> Session:
    from filedge.engine.loading.session import Session  # late, since `status` and `history` need none

    if listener:
        listener.started(pipeline)
    return Session(pipeline, mode, url, listener, cancel)


def _location(pipeline: Pipeline, url: str | None, listener: Listener | None) -> AuditLocation:
    location = pipeline.audit_location(url)
    if location.notice and listener:
        listener.notice(location.notice)
    return location


def audit_if_any(
    pipeline: Pipeline, url: str | None, listener: Listener | None
) -> AbstractContextManager[Audit | None]:
    """For reading, with no lock."""
    return _location(pipeline, url, listener).reading()


def existing_audit(pipeline: Pipeline, url: str | None, listener: Listener | None) -> AbstractContextManager[Audit]:
    return _location(pipeline, url, listener).existing()


def paths(files: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [files] if isinstance(files, str | os.PathLike) else list(files)


def names(files: PathLike | Iterable[PathLike]) -> list[str]:
    return [storable(os.fspath(each)) for each in paths(files)]

"""Requeueing or dismissing a file that failed."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from filedge.audit import failures, loads
from filedge.audit.records import Failure
from filedge.engine.loading.session import Session
from filedge.errors import UsageError, quoted, suggestion


def requeue(session: Session, names: Sequence[str], decision: Mapping[str, str], *, dismiss: bool) -> list[Failure]:
    """Have the next run try these files again or, with `dismiss`, pass over them. A name may be the start of a hash."""
    failed, chosen = failures.every(session.audit), []
    for name in names:
        own = [
            f for f in failed if f.name == os.path.basename(name) or (len(name) >= 6 and f.file_hash.startswith(name))
        ]
        if not own:
            hint = " It is loaded; `filedge reload` loads it again." if loads.named(session.audit, name) else ""
            raise UsageError(
                f"no file {quoted(name)} has failed", advice=hint or suggestion(name, (f.name for f in failed))
            )
        chosen += own
    with session.audit.transaction():
        for failure in chosen:
            failures.decide(session.audit, failure, "dismissed" if dismiss else "requeued", decision)
        loads.clear_pending(session.audit, "reload", (failure.file_hash for failure in chosen if dismiss))
    return chosen

"""What a run does on another thread while it hashes the files."""

from __future__ import annotations

import importlib
from contextlib import suppress
from typing import cast

from filedge.engine.loading.session import Session
from filedge.readers.protocol import Format


def _prepare(session: Session, *, has_work: bool) -> None:
    definition = session.definition
    wanted = [
        *cast(Format, definition.source).libraries,
        *(m for each in session.places for m in each.options.libraries),
    ]
    if has_work:
        for module in ("filedge.engine.loading.load_files", "pyarrow.compute", "numpy.ma", *wanted):
            with suppress(ImportError):  # whoever needs it says which extra that is
                importlib.import_module(module)
    if session.audit.definition_text(definition.id) is None:
        definition.document.refuse(definition.binding_flaws())

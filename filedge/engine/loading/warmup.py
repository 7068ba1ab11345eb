"""What a run does on another thread while it hashes the files."""

from __future__ import annotations

import importlib
from contextlib import suppress
from typing import cast

from filedge.engine.loading.session import Session
from filedge.readers.protocol import Format


def import_libraries(session: Session) -> None:
    wanted = [*cast(Format, session.definition.source).libraries]
    wanted += [module for spec in session.specs for module in spec.options.libraries]
    for module in ("filedge.engine.loading.settling", "pyarrow.compute", "numpy.ma", *wanted):
        with suppress(ImportError):  # whoever needs it says which extra that is
            importlib.import_module(module)


def check_new_definition(session: Session) -> None:
    """The checks that need a heavy library, unless files have been loaded under this definition."""
    definition = session.definition
    if session.audit.definition_text(definition.id) is None:
        definition.document.refuse(definition.binding_flaws())

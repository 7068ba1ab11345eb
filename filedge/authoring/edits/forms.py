"""Between an options model's values and the text of a form."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from filedge.authoring.draft import Draft
from filedge.definition.forms import FormField
from filedge.definition.yaml.document import Key, parse_document
from filedge.definition.yaml.writing import flow
from filedge.errors import DefinitionError, UsageError, literal
from filedge.workspace.placeholders import SECRET


def text_of(field: FormField, value: Any) -> str:
    if value is None:
        return ""
    if field.kind == "list" and isinstance(value, list | tuple):
        return literal(", ".join(map(str, value)))
    if isinstance(value, str):
        return literal(value)
    return flow(value)[1:-1] if isinstance(value, Mapping) else flow(value)


def value_of(field: FormField, text: str) -> Any:
    """None leaves the key out, so that it has its default."""
    if SECRET.search(text):
        raise UsageError(
            f"{field.key} looks like a secret, and these files go into git", advice="Use env:NAME or secrets:/path."
        )
    if not text.strip():
        return None
    if field.kind == "list":
        return [part.strip() for part in re.split(r",(?![^()]*\))", text) if part.strip()]
    if field.kind == "yaml":
        try:
            return parse_document(f"{{{text}}}" if ": " in text and text[0] not in "{[" else text, field.key).data
        except DefinitionError as error:
            raise UsageError(
                error.cause, subject=field.key, advice=f"{error.advice} Write it as name: value, name: value."
            ) from None
    if field.kind == "number" and re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", text):
        return float(text) if "." in text else int(text)
    return text


def refusing_new_flaws(before: Draft, after: Draft, key: Key) -> Draft:
    """`after`, unless something is wrong at `key` that was not wrong before, or is missing there."""
    for flaw in after.flaws:
        if flaw.key[: len(key)] == key and flaw not in before.flaws:
            raise flaw.error
    return after

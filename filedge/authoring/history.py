"""A draft with its history, and a copy of it that outlives a crash."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs
from msgspec.structs import asdict, replace

from filedge.authoring.draft import Draft, Drift
from filedge.authoring.infer.guesses import Guess, Question
from filedge.definition.yaml.document import parse_document
from filedge.definition.yaml.editing import same
from filedge.definition.yaml.writing import flow
from filedge.errors import FiledgeError
from filedge.workspace.files import write_atomically
from filedge.workspace.registry import Entry

VERSION = 1


class History:
    def __init__(self, first: Draft) -> None:
        self.drafts, self.at = [first], 0
        subject = f"{first.root}\0{first.saved_entry.id if first.saved_entry else first.sample}"
        name = hashlib.sha256(os.fsencode(subject)).hexdigest()[:16]
        self.copy: Path = platformdirs.user_state_path("filedge") / "drafts" / f"{name}.json"

    @property
    def draft(self) -> Draft:
        return self.drafts[self.at]

    @property
    def edited(self) -> bool:
        return self.at > 0

    def apply(self, draft: Draft) -> None:
        if draft != self.draft or not same(draft.data, self.draft.data):
            self.drafts[self.at + 1 :] = [draft]
            self.at += 1

    def move(self, by: int) -> bool:
        """Undo with -1, and redo with 1. Returns whether there was a step to take."""
        possible = 0 <= self.at + by < len(self.drafts)
        self.at += by * possible
        return possible

    def keep(self) -> None:
        """Write the copy. Authoring goes on without it where the user's folder cannot be written."""
        if not self.edited:
            self.forget()
            return
        draft = self.draft
        state = {
            "version": VERSION,
            "saved": draft.saved and draft.saved.text,
            "entry": draft.entry.model_dump(),
            "data": flow(draft.data),
            "notes": draft.notes,
            "guesses": list(draft.guesses.items()),
            "drift": list(draft.drift.items()),
        }
        with suppress(OSError):
            self.copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # evidence quotes the sample
            write_atomically(self.copy, json.dumps(state, default=asdict).encode())

    def forget(self) -> None:
        with suppress(OSError):
            self.copy.unlink()

    def left_behind(self) -> Draft | None:
        """The draft of an earlier sitting, if the pipeline on disk is still the one that it started from."""
        first = self.drafts[0]
        try:
            state = json.loads(self.copy.read_bytes())
            if state["version"] != VERSION or state["saved"] != (first.saved and first.saved.text):
                return None
            return Draft(
                root=first.root,
                entry=Entry.model_validate(state["entry"]),
                data=parse_document(state["data"], "the draft").data,
                guesses={tuple(place): _guess(guess) for place, guess in state["guesses"]},
                drift={
                    tuple(p): Drift(**each | {"guess": each["guess"] and _guess(each["guess"])})
                    for p, each in state["drift"]
                },
                notes=tuple(state["notes"]),
                saved=first.saved,
                saved_entry=first.saved_entry,
            )
        except (OSError, ValueError, KeyError, TypeError, FiledgeError):
            return None


def _guess(plain: dict[str, Any]) -> Guess:
    return replace(Guess(**plain), question=_question(plain["question"]))


def _question(plain: dict[str, Any] | None) -> Question | None:
    return replace(Question(**plain), then=_question(plain.get("then"))) if plain else None

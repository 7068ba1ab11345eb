"""A pipeline that is being authored. A draft is a value: an edit gives a new one, which makes undo a list."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from filedge.authoring.infer.guesses import Guess, Question
from filedge.authoring.infer.items import ColumnKey, Inference
from filedge.definition.load import Outline, examine
from filedge.definition.model import build, is_uri
from filedge.definition.pipeline import Definition
from filedge.definition.planning import item_of
from filedge.definition.yaml.document import Document, Flaw, Key
from filedge.engine.kinds import KINDS
from filedge.errors import FiledgeError, UsageError, quoted, suggestion
from filedge.workspace.buckets import is_remote
from filedge.workspace.files import resolve, shown
from filedge.workspace.registry import Entry, slug

SECTIONS = tuple(Outline.model_fields)


class Drift(Struct, frozen=True):
    """How a column of a new sample differs from the pipeline's, and the options that accepting it gives."""

    kind: Literal["new", "missing", "retyped"]
    why: str
    options: Mapping[str, Any]
    guess: Guess | None = None


class Draft(Struct, frozen=True, dict=True):
    root: Path
    entry: Entry
    data: Mapping[str, Any]  # pipeline.yaml as plain values
    guesses: Mapping[ColumnKey, Guess] = {}
    drift: Mapping[ColumnKey, Drift] = {}
    notes: tuple[str, ...] = ()
    # What was on disk when a pipeline was reopened.
    saved: Document | None = None
    saved_entry: Entry | None = None

    def get(self, *key: str | int, default: Any = None) -> Any:
        value: Any = self.data
        for part in key:
            if not isinstance(value, Mapping) or value.get(part) is None:
                return default
            value = value[part]
        return value

    def section(self, *key: str) -> Mapping[str, Any]:
        """The mapping at `key`. A hand-written file may have anything there, and then it is empty."""
        value = self.get(*key)
        return value if isinstance(value, Mapping) else {}

    @property
    def format(self) -> str:
        return str(self.get("source", "format")).lower()

    def columns_of(self, item: str) -> list[str]:
        return list(self.section("items", item, "columns"))

    def item_of(self, section: str, id: str) -> str:
        return item_of(id, self.get(section, id, "item"))

    def steps_of(self, item: str) -> list[str]:
        return [id for id in self.section("steps") if self.item_of("steps", id) == item]

    def put(self, key: Key, value: Any) -> Draft:
        """With `value` at `key`. None removes the key."""
        data = _put(self.data, key, value)
        if key[0] not in self.data and key[0] in data:
            # A new section goes before the first that usually follows it. The others stay where they are.
            later = next((name for name in self.data if name in SECTIONS[SECTIONS.index(str(key[0])) :]), None)
            names = list(self.data)
            names.insert(names.index(later) if later else len(names), str(key[0]))
            data = {name: data[name] for name in names}
        return replace(self, data=data)

    @cached_property
    def _examined(self) -> tuple[Definition | None, list[Flaw]]:
        flaws: list[Flaw] = []
        document = Document(shown(self.entry.config(self.root)), "", self.data, {}, {})
        return examine(document, KINDS, self.root, flaws, bind=True), flaws

    @property
    def definition(self) -> Definition | None:
        return self._examined[0]

    @property
    def flaws(self) -> list[Flaw]:
        return self._examined[1]

    @property
    def sample(self) -> Path | None:
        path = self.get("authoring", "sample")
        if is_uri(str(path)):
            with suppress(FiledgeError):  # with no way to the bucket, the pipeline can still be edited
                return resolve(self.root, str(path))
        return self.root / str(path) if path else None

    @property
    def questions(self) -> dict[ColumnKey, Question]:
        return {place: guess.question for place, guess in self.guesses.items() if guess.question}

    def column(self, place: ColumnKey) -> dict[str, Any]:
        options = self.get("items", place[0], "columns", place[1], default={})
        return (
            {"type": options}
            if isinstance(options, str)
            else dict(self.section("items", place[0], "columns", place[1]))
        )

    def answer(self, place: ColumnKey, answer: str) -> Draft:
        before = self.guesses[place]
        assert before.question
        after = before.answered(
            answer, f"you said that {before.question.example} is {before.question.answers[answer]}", "high"
        )
        options = {key: value for key, value in self.column(place).items() if key not in before.options}
        draft = self.put(("items", place[0], "columns", place[1]), {**options, **after.options})
        return replace(draft, guesses={**self.guesses, place: replace(after, chosen=True)})

    def answer_all(self, *stated: str | None) -> Draft:
        draft = self
        for place, question in self.questions.items():
            for answer in question.answers:
                if question.as_stated(answer) in stated:
                    draft = draft.answer(place, answer)
        return draft if draft is self else draft.answer_all(*stated)  # an answer may lead to another question

    def with_entry(self, values: Mapping[str, Any]) -> Draft:
        """With another registry entry. A new pipeline's id also names its folders, where those are the usual ones."""
        flaws: list[Flaw] = []
        entry = build(Entry, {"folder": self.entry.folder, "id": self.entry.id, **values}, (), flaws)
        if flaws or entry is None:
            raise flaws[0].error
        if entry.id == self.entry.id:
            return replace(self, entry=entry)
        old, new = Entry.usual(self.entry.id).model_dump(), Entry.usual(slug(entry.id)).model_dump()
        moved = {
            key: new[key] if value == old[key] or key == "id" else value for key, value in entry.model_dump().items()
        }
        draft = replace(self, entry=Entry(**moved))
        for id in self.section("exporters"):
            kind, item = id.partition(".")[0], self.item_of("exporters", id)
            if self.get("exporters", id) == self.usual_exporter(kind, item):
                draft = draft.put(("exporters", id), draft.usual_exporter(kind, item))
        return draft

    def usual_exporter(self, kind: str, item: str) -> dict[str, Any]:
        """Options that put it under warehouse/, or else name a variable for its server."""
        if kind not in KINDS.exporters:
            raise UsageError(f"there is no exporter {quoted(kind)}", advice=suggestion(kind, KINDS.exporters))
        fields, place = KINDS.exporters[kind].model_fields, f"./warehouse/{self.entry.id}"
        folder = place if kind == "parquet" else f"{place}-{kind}"
        folder = folder if len(self.get("items", default={})) == 1 else f"{folder}/{slug(item)}"
        if "url" in fields:
            variable = Entry.usual(self.entry.id).audit_db.removesuffix("AUDIT_DB_URL")
            word = re.sub(r"[^a-z0-9-]", "_", slug(item)) or "rows"
            subject = {"subject": f"filedge.{word}", "stream": word} if "subject" in fields else {}
            return {"url": f"{variable}{kind.upper()}_URL", **subject}
        if "path" in fields:
            return {"path": f"{place}.{kind}"}
        return {"dir": folder} if "dir" in fields else {}

    def with_inference(self, found: Inference, exporters: list[str]) -> Draft:
        """With the source, items, steps and exporters that a sample calls for, in place of those it had."""
        steps: dict[str, Any] = {}
        for item in found.items:
            steps |= {f"clean.{item}": {}, f"validate.{item}": {"requires": [f"clean.{item}"]}}
        accepted = {
            f"{item}.{name}": guess.tier for (item, name), guess in found.guesses.items() if guess.tier != "high"
        }
        draft = replace(self, guesses=found.guesses, notes=found.notes)
        for key, value in {"source": found.source, "items": found.items, "steps": steps, "exporters": {}}.items():
            draft = draft.put((key,), value)
        for item in found.items:
            for kind in exporters:
                draft = draft.put(("exporters", f"{kind}.{item}"), draft.usual_exporter(kind, item))
        return draft.put(("authoring", "accepted"), accepted or None).put(("authoring", "unique"), found.unique or None)

    def with_sample(self, sample: Path) -> Draft:
        if is_remote(sample):
            return self.put(("authoring", "sample"), str(sample))
        path = sample.parent.resolve() / sample.name
        return self.put(
            ("authoring", "sample"),
            (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix(),
        )


def _put(data: Any, key: Key, value: Any) -> dict[Any, Any]:
    found = dict(data) if isinstance(data, Mapping) else {}
    if value is None and key[0] not in found:
        return found
    found[key[0]] = _put(found.get(key[0]), key[1:], value) if len(key) > 1 else value
    return {name: each for name, each in found.items() if each is not None or name != key[0]}

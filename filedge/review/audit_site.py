"""The audit as a site of one file. It leaves out all that can quote a row: reasons, sums, and undeclared columns."""

from __future__ import annotations

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, astuple

from filedge.audit import failures, loads, public
from filedge.audit.chain import ChainCheck
from filedge.audit.records import StoredLoad, now
from filedge.audit.store import Audit
from filedge.errors import environment_errors, literal
from filedge.results.audit import EventDetail, EventKind
from filedge.review.wording import describe
from filedge.workspace.files import make_data_folder, shown, write_atomically
from filedge.workspace.placeholders import without_secrets


class _Texts(dict[str, int]):
    """Most are the same for many files, so each is stored once and given by its number."""

    def number(self, text: str) -> int:
        return self.setdefault(literal(without_secrets(text)), len(self))


def _loaded(stored: StoredLoad) -> list[Any]:
    load, facts = stored.load, stored.load.facts
    removed = {"rejected": facts.rejected_by, "dropped": facts.dropped_by}
    items = {item: list(astuple(counts)) for item, counts in load.items.items()}
    more = {
        "items": items if len(items) > 1 else None,
        "steps": [[outcome, step, count] for outcome, counts in removed.items() for step, count in counts.items()],
        "corrects": load.corrects,
        "aside": facts.lines_set_aside,
    }
    state = "correction" if load.corrects and stored.is_delivered else stored.state
    row = [load.name, load.id, state, stored.definition_id, load.size, *astuple(load.counts)]
    return [*row, {key: value for key, value in more.items() if value}]


def _data(audit: Audit) -> dict[str, Any]:
    texts, attempts, failed = _Texts(), defaultdict[str, list[Any]](list), dict[str, EventDetail]()
    for event in (public.event(each) for each in audit.events() if each.file_hash):
        told = event.at.isoformat(), event.kind, describe(event, with_values=False)
        attempts[str(event.delivery)].append([event.number, *map(texts.number, told)])
        if event.kind in (EventKind.FAILED, EventKind.HELD):
            failed[str(event.delivery)] = event.detail
    loaded = {each.load.id: _loaded(each) for each in loads.every(audit)}
    states = {each.file_hash: each.state for each in failures.every(audit)}
    only_failed: Iterator[list[Any]] = (
        [detail.name or "", hash, states.get(hash, EventKind.REPLACED), detail.definition or "", *[None] * 5, {}]
        for hash, detail in failed.items()
        if hash not in loaded
    )
    listed = [
        [literal(name), hash, texts.number(state), texts.number(id), *rest, attempts[hash]]
        for name, hash, state, id, *rest in (*loaded.values(), *only_failed)
    ]
    (count, rows), chain = loads.totals(audit), ChainCheck(audit)
    return {
        "at": now().isoformat(),
        "totals": {"files": count, **asdict(rows)},
        "chain": {"events": len(chain.digests), "digest": audit.head()[1], "faults": len(chain.faults)},
        "files": listed,
        "texts": list(texts),
        "definitions": {
            id: [[name, without_secrets(own)] for name, own in {"pipeline.yaml": text, **attachments}.items()]
            for id, text, attachments in audit.definitions()
        },
    }


def write_site(pipeline: str, audit: Audit, folder: Path) -> Path:
    with audit.transaction(reading=True):
        data = json.dumps(_data(audit), separators=(",", ":")).replace("<", "\\u003c")
    page, style, script = (
        files(__package__).joinpath("site", name).read_text("utf-8") for name in ("page.html", "style.css", "script.js")
    )

    def allowed(source: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"

    policy = f"default-src 'none'; base-uri 'none'; style-src {allowed(style)}; script-src {allowed(script)}"
    html = page.format(pipeline=escape(pipeline), policy=policy, style=style, script=script, data=data)
    make_data_folder(folder)
    with environment_errors(shown(folder)):
        write_atomically(folder / "index.html", html.encode())
    return folder / "index.html"

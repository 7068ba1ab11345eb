"""The audit as a site of one file. It leaves out all that can quote a row: reasons, sums, and undeclared columns."""

from __future__ import annotations

import base64
import hashlib
import json
from collections import defaultdict
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, astuple

from filedge.audit import chain, failures, loads
from filedge.audit.records import now
from filedge.audit.store import Audit
from filedge.errors import environment_errors, literal
from filedge.review.wording import told
from filedge.workspace.files import make_data_folder, shown, write_atomically
from filedge.workspace.placeholders import without_secrets


def _data(audit: Audit) -> dict[str, Any]:
    texts: dict[str, int] = {}  # most are the same for many files

    def text(value: str) -> int:
        return texts.setdefault(literal(without_secrets(value)), len(texts))

    attempts, failed = defaultdict[str, list[Any]](list), dict[str, Any]()
    for event in audit.events():
        if event.file_hash:
            attempts[event.file_hash].append(
                [event.number, text(event.at), text(event.kind), text(told(event, with_values=False))]
            )
        if event.kind == "failed":
            failed[str(event.file_hash)] = event
    listed: list[list[Any]] = []
    for stored in loads.every(audit):
        load, failure = stored.load, failed.pop(stored.load.file_hash, None)
        steps = [
            [fate, step, n] for fate in ("rejected", "dropped") for step, n in load.notes.get(f"{fate}_by", {}).items()
        ]
        items = {item: list(astuple(counts)) for item, counts in load.items.items()}
        state = "correction" if load.corrects and stored.state == "committed" else stored.state
        more = {
            "items": items if len(items) > 1 else None,
            "steps": steps,
            "corrects": load.corrects,
            "aside": load.notes.get("lines_set_aside"),
        }
        row = [load.name, load.file_hash, state, stored.definition_id, load.size, *astuple(load.counts)]
        listed.append([*row, {key: value for key, value in more.items() if value}])
    states = {each.file_hash: each.state for each in failures.every(audit)}
    for hash, failure in failed.items():
        listed.append(
            [failure.detail["name"], hash, states.get(hash, "replaced"), failure.detail["definition"], *[None] * 5, {}]
        )
    (count, rows), digests = loads.totals(audit), dict[int, str]()
    faults = sum(1 for _ in chain.faults(audit, digests))
    definitions = {
        id: [[name, without_secrets(own)] for name, own in {"pipeline.yaml": own_text, **json.loads(others)}.items()]
        for id, own_text, others in audit.query("SELECT * FROM definitions")
    }
    return {
        "at": now().isoformat(),
        "totals": {"files": count, **asdict(rows)},
        "chain": {"events": len(digests), "digest": audit.head()[1], "faults": faults},
        "files": [
            [literal(name), hash, text(state), text(id), *rest, attempts[hash]]
            for name, hash, state, id, *rest in listed
        ],
        "texts": list(texts),
        "definitions": definitions,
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

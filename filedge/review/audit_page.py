"""The audit as one static page. It holds no row values, so a failure appears without its reason."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

from filedge.audit.records import now
from filedge.audit.store import Audit
from filedge.errors import counted, literal, surroundings
from filedge.workspace.files import make_data_folder, shown, write_atomically

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { margin: 2rem auto; max-width: 90rem; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { border-bottom: 1px solid #8884; padding: .3rem .6rem; text-align: left; overflow-wrap: anywhere }
.count { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
pre { background: #8882; padding: 1rem; overflow: auto }
"""


def _table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def cell(value: object) -> str:
        return (
            f'<td class="count">{value:,}</td>' if isinstance(value, int) else f"<td>{escape(literal(str(value)))}</td>"
        )

    head = "".join(f"<th>{name}</th>" for name in header)
    return f"<table><tr>{head}</tr>\n" + "".join(f"<tr>{''.join(map(cell, row))}</tr>\n" for row in rows) + "</table>"


def write_audit_page(pipeline: str, audit: Audit, folder: Path) -> Path:
    files, rows = audit.totals()
    loads = audit.latest(files)
    delivered = ((at, load.name, *vars(load.counts).values(), load.file_hash, id) for at, id, load in loads)
    failed = ((each.at, each.name, each.state, each.file_hash, each.definition_id) for each in audit.failures())
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f"<title>Audit of {escape(pipeline)}</title><style>{_STYLE}</style><h1>Audit of {escape(pipeline)}</h1>",
        f"<p>As of {now().isoformat()}: {counted(files, 'file')}, with {counted(rows.read, 'row')} read = "
        f"{rows.delivered:,} delivered + {rows.rejected:,} rejected + {rows.dropped:,} dropped. "
        "Each delivered row names its file's SHA-256 and its line.</p>",
        "<h2>Delivered files</h2>",
        _table(["Committed", "File", "Read", "Delivered", "Rejected", "Dropped", "SHA-256", "Definition"], delivered),
        "<h2>Files that failed, and were not delivered</h2>",
        _table(["Failed", "File", "State", "SHA-256", "Definition"], failed),
        *(
            f"<h2>Definition {escape(id)}</h2><pre>{escape(audit.definition_text(id) or '')}</pre>"
            for id in dict.fromkeys(id for _, id, _ in loads)
        ),
    ]
    make_data_folder(folder)
    with surroundings(shown(folder)):
        write_atomically(folder / "index.html", "\n".join(parts).encode())
    return folder / "index.html"

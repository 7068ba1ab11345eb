"""The commands for an auditor: `verify` and `export-audit`."""

from __future__ import annotations

import sys

import click
from msgspec.structs import asdict

from filedge.cli import options
from filedge.cli.output import emit, say
from filedge.errors import UsageError, counted

SHOWN = 200


@click.command()
@options.chooses_pipeline
@options.audit_db_url
@options.as_json
def verify(choice: options.Choice, audit_db_url: str | None, as_json: bool) -> None:
    """Check the audit's hash chain, and each file's row count and decimal sums at every destination.

    It changes nothing, and exits 1 on any difference.

    \b
    filedge verify --pipeline orders
    """
    from filedge.cli.progress import Log
    from filedge.engine.operations import verify

    pipeline = choice.load(bind=False)
    found = verify.verify(pipeline, Log(pipeline), audit_db_url)
    problems = [*found.faults, *map(str, found.discrepancies)]
    if as_json:
        emit({**asdict(found), "ok": not problems, "discrepancies": [asdict(each) for each in found.discrepancies]})
        sys.exit(1 if problems else 0)
    if problems:
        say("\n".join(problems[:SHOWN]) + "\n")
    chain = "The audit has been tampered with, or is not the destinations'" if found.faults else "The chain is whole"
    say(f"{chain}: {counted(found.events, 'event')}, the last with the digest {found.digest or 'of none'}.")
    for id, how in found.checked.items():
        wrong = len({each.file_hash for each in found.discrepancies if each.table == id})
        say(f"{id}: {'differs' if wrong else 'agrees'} for {counted(wrong or found.files, 'file')}, by {how}.")
    if any(each.name != verify.UNKNOWN for each in found.discrepancies):
        say(f"To deliver those files again where they differ: filedge reload {pipeline.naming} --missing --reason TEXT")
    sys.exit(1 if problems else 0)


@click.command("export-audit")
@options.chooses_pipeline
@click.option("--out", metavar="DIR", help="The folder or URI to write to. Default: the registry's audit_export.")
@options.audit_db_url
@options.as_json
def export_audit(choice: options.Choice, out: str | None, audit_db_url: str | None, as_json: bool) -> None:
    """Write a site for an auditor, as one file: totals, arrivals, and each file's account. It has no row values.

    \b
    filedge export-audit --pipeline orders
    """
    from filedge.review.audit_site import write_site
    from filedge.workspace.files import given, resolve, shown

    pipeline = choice.load(bind=False)
    if out is None and pipeline.entry is None:
        raise UsageError("no registry names a folder for this pipeline's audit export", advice="Pass --out DIR.")
    folder = resolve(pipeline.root, pipeline.entry.audit_export) if out is None and pipeline.entry else given(str(out))
    with options.audit_of(pipeline, audit_db_url) as audit:
        if audit is None:
            raise UsageError(f"{pipeline.id} has not run yet, so there is no audit to export")
        page = write_site(pipeline.id, audit, folder)
    emit({"path": str(page)}) if as_json else say(f"Wrote {shown(page)}")

"""The commands for an auditor: `verify` and `export-audit`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import click

import filedge
from filedge.cli import options
from filedge.cli.output import emit, say
from filedge.errors import counted
from filedge.results import (
    Verification,
)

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
    pipeline = choice.load(bind=False)
    found = filedge.verify(pipeline, audit_db_url=audit_db_url)
    emit(found) if as_json else say("\n".join(_described(found, pipeline.naming)))
    sys.exit(0 if found.ok else 1)


def _described(found: Verification, naming: str) -> Iterator[str]:
    if problems := [*found.faults, *map(str, found.discrepancies)]:
        yield "\n".join(problems[:SHOWN]) + "\n"
    chain = "The audit has been tampered with, or is not the destinations'" if found.faults else "The chain is whole"
    yield f"{chain}: {counted(found.events, 'event')}, the last with the digest {found.digest or 'of none'}."
    for id, how in found.checked.items():
        wrong = len({each.delivery for each in found.discrepancies if each.table == id})
        yield f"{id}: {'differs' if wrong else 'agrees'} for {counted(wrong or found.files, 'file')}, by {how}."
    if any(each.known for each in found.discrepancies):
        yield f"To deliver those files again where they differ: filedge reload {naming} --missing --reason TEXT"


@click.command("export-audit")
@options.chooses_pipeline
@click.option("--out", metavar="DIR", help="The folder or URI to write to. Default: the registry's audit_export.")
@options.audit_db_url
@options.as_json
def export_audit(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """Write a site for an auditor, as one file: totals, arrivals, and each file's counts. It has no row values.

    \b
    filedge export-audit --pipeline orders
    """
    site = filedge.export_audit(choice.load(bind=False), listener=options.listener(), **given)
    emit(site) if as_json else say(f"Wrote {site.shown}")

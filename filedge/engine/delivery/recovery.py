"""After a crash, an intent that no destination can have is abandoned, and any other is finished from the spool.

Where it cannot be finished, it counts as made all the same, and its files are loaded again from the archive. So no
commit stands in the way of other files, or of the commands that put things right.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from typing import NamedTuple

from filedge.audit import commits
from filedge.audit.records import Intent
from filedge.audit.spool import SpoolLost, spool_of
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import DestinationSpec, changing, destination_specs, opened
from filedge.engine.delivery.schema_check import refuse_differences
from filedge.engine.delivery.writer import DestinationWriter, concerns, marker_context
from filedge.engine.pipeline import Pipeline
from filedge.errors import DataError, FiledgeError, UsageError
from filedge.exporters.protocol import Commit, Destination


class Recovered(NamedTuple):
    intent: Intent
    lacking: Mapping[str, str]  # why it could not be finished at some destinations, by where they are


def recover(pipeline: Pipeline, audit: Audit) -> Recovered | None:
    """Deal with the commit that a crash left unfinished. Returns it if it now counts as made."""
    intent, recovered = commits.unfinished(audit), None
    if intent and (recovered := _finish(pipeline, audit, intent)):
        commits.restate(audit, intent)
        commits.complete(audit, intent, recovered.lacking)
    elif intent:
        commits.abandon(audit, intent)
    spool_of(audit, intent.commit_id if intent else "none").discard()
    return recovered


def _finish(pipeline: Pipeline, audit: Audit, intent: Intent) -> Recovered | None:
    # It is finished under the definition that it was started under, whatever the config says by now.
    then = pipeline.as_of(audit, intent.definition_id) or pipeline
    specs = [spec for spec in destination_specs(then) if concerns(spec, (load.plan for load in intent.loads))]
    still_used = {spec.where for spec in destination_specs(pipeline)}
    behind, lacking = list[tuple[DestinationSpec, Destination]](), dict[str, str]()
    with ExitStack() as stack:
        for spec in specs:
            try:
                [(_, destination)] = stack.enter_context(opened([spec], pipeline.root))
                destination.recover(pipeline.id, intent.commit_id)
                if not any(marker.commit_id == intent.commit_id for marker in destination.markers()):
                    behind.append((spec, destination))
            except FiledgeError:
                if spec.where in still_used:
                    raise
                lacking[spec.where] = "it cannot be opened, and the pipeline no longer delivers there"
        if len(behind) == len(specs) and all(spec.options.atomic for spec in specs):
            return None
        for spec, destination in behind:
            try:
                refuse_differences(then, spec, destination)
                _deliver(audit, intent, Commit(intent.commit_id, pipeline.id, intent.at), spec, destination)
            except FiledgeError as error:
                if spec.where in still_used and not isinstance(error, DataError | UsageError | SpoolLost):
                    raise
                lacking[spec.where] = error.finding
    return Recovered(intent, lacking)


def _deliver(audit: Audit, intent: Intent, commit: Commit, spec: DestinationSpec, destination: Destination) -> None:
    rows = sum(load.counts.delivered + sum(load.facts.asserted.values()) for load in intent.loads)
    with changing(destination, commit):
        writer = DestinationWriter(spec, destination, commit, {e.number: (e.id, e.plan) for e in intent.loads})
        for source, table in spool_of(audit, intent.commit_id).read(rows):
            writer.write(source, table)
        destination.flush()
        writer.stage(intent, marker_context(audit, intent.loads))

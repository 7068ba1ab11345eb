"""After a crash, an intent that no destination can have is abandoned, and any other is finished from the spool."""

from __future__ import annotations

from filedge.audit import commits
from filedge.audit.records import Intent
from filedge.audit.spool import spool_of
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import changing, destination_specs, opened
from filedge.engine.delivery.schema_check import refuse_differences
from filedge.engine.delivery.writer import DestinationWriter, concerns, marker_context
from filedge.engine.pipeline import Pipeline
from filedge.exporters.protocol import Commit


def recover(pipeline: Pipeline, audit: Audit) -> Intent | None:
    """Deal with the commit that a crash left unfinished. Returns it if it has now been made."""
    intent = commits.unfinished(audit)
    spool = spool_of(audit, intent.commit_id if intent else "none")
    made = False
    if intent:
        # It is finished under the definition that it was started under, whatever the config says by now.
        kept = audit.definition_text(intent.definition_id) or "", audit.attachments(intent.definition_id)
        then = Pipeline.of_text(pipeline.id, pipeline.root, pipeline.config, pipeline.entry, *kept)
        specs = [spec for spec in destination_specs(then) if concerns(spec, (load.plan for load in intent.loads))]
        with opened(specs, pipeline.root) as destinations:
            behind = []
            for spec, destination in destinations:
                destination.recover(pipeline.id, intent.commit_id)
                if not any(marker.commit_id == intent.commit_id for marker in destination.markers()):
                    behind.append((spec, destination))
            made = len(behind) < len(specs) or not all(spec.options.atomic for spec in specs)
            commit = Commit(intent.commit_id, pipeline.id, intent.at)
            known = {load.number: (load.id, load.plan) for load in intent.loads}
            rows = sum(load.counts.delivered + sum(load.facts.asserted.values()) for load in intent.loads)
            for spec, destination in behind if made else ():
                refuse_differences(then, spec, destination)
                with changing(destination, commit):
                    writer = DestinationWriter(spec, destination, commit, known)
                    for source, table in spool.read(rows):
                        writer.write(source, table)
                    destination.flush()
                    writer.stage(intent, marker_context(audit, intent.loads))
        (commits.complete if made else commits.abandon)(audit, intent)
    spool.discard()
    return intent if made else None

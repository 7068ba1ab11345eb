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
        places = [place for place in destination_specs(then) if concerns(place, (load.notes for load in intent.loads))]
        with opened(places, pipeline.root) as destinations:
            behind = []
            for place, destination in destinations:
                destination.recover(pipeline.id, intent.commit_id)
                if not any(marker.commit_id == intent.commit_id for marker in destination.markers()):
                    behind.append((place, destination))
            made = len(behind) < len(places) or not all(place.options.atomic for place in places)
            commit = Commit(intent.commit_id, pipeline.id, intent.at)
            known = {load.number: (load.file_hash, load.notes) for load in intent.loads}
            rows = sum(load.counts.delivered + sum(load.notes.get("asserted", {}).values()) for load in intent.loads)
            for place, destination in behind if made else ():
                refuse_differences(then, place, destination)
                with changing(destination, commit):
                    writer = DestinationWriter(place, destination, commit, known)
                    for source, table in spool.read(rows):
                        writer.write(source, table)
                    destination.flush()
                    writer.stage(intent, marker_context(audit, intent.loads))
        (commits.complete if made else commits.abandon)(audit, intent)
    spool.discard()
    return intent if made else None

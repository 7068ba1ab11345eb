"""The audit's events, in words."""

from filedge.audit.records import Counts, Event


def told(event: Event, *, with_values: bool = True) -> str:
    """A failure's reason quotes the file's values, so it can be left out."""
    detail = event.detail
    person = detail.get("again") or detail.get("corrected") or detail
    said = [f"by {person['who']}"] if "who" in person else []
    if "why" in person:
        said.append(person["why"])
    match event.kind:
        case "committed" | "restored":
            what = "a correction: " if "corrects" in detail else "again: " if "again" in detail else ""
            facts = what + str(sum((Counts(**each) for each in detail["items"].values()), Counts()))
        case "failed":
            facts = detail["reason"].partition("\n")[0] if with_values else f"under definition {detail['definition']}"
        case "superseded" | "replaced":
            facts = f"its place was taken by {detail['by'][:12]}"
        case "duplicate":
            facts = f"it came again as {detail['name']}, and was not loaded twice"
        case "defined":
            facts = f"definition {detail['id']}"
        case "migrated":
            facts = f"{detail['exporter']} gained {', '.join(detail['added'])}"
        case "observed" | "unobserved":
            facts = f"what {detail['aspect']} had missed was {'sent' if event.kind == 'observed' else 'given up'}"
        case "abandoned":
            facts = "a commit was cut short before any destination had it"
        case _:
            facts = ""
    return "; ".join(filter(None, [facts, ": ".join(said)]))

"""A new draft, tried on the whole of its sample before it is written with no screen."""

from __future__ import annotations

from math import ceil

from msgspec.structs import replace

from filedge.authoring.draft import Draft
from filedge.engine.checks.validate_file import ValidatedFile, validate_file
from filedge.errors import DataError, counted

USUAL_SHARE = 5  # per cent, as max_rejected has by default
_FLAGS = {
    "dead letters": "Pass --dead-letters to send such rows to the dead letters, and load the rest.",
    "keys": "--not-data TEXT leaves out a sheet, a line or a row with that text, and --skip-lines N the first lines. "
    "--no-detect-totals keeps a row that only looks like a total.",
}


def fit_for_its_sample(draft: Draft, *, dead_letters: bool) -> Draft:
    """Raises unless a run would load the sample. With `dead_letters`, rows that it rejects are allowed for."""
    tried = _tried(_recovering(draft, dict.fromkeys(draft.section("items"), 100)) if dead_letters else draft)
    if tried.errors:
        advice = _FLAGS["keys"] if tried.file_errors else " ".join(_FLAGS.values())
        error = DataError("The pipeline would fail its own sample, so nothing was written")
        raise error.followed_by([*map(str, tried.errors), advice])
    if not dead_letters:
        return draft
    counts = tried.load.items
    shares = {name: ceil(100 * each.rejected / max(1, each.read)) for name, each in counts.items()}
    rejected = sum(each.rejected for each in counts.values())
    note = f"{counted(rejected, 'row')} of the sample will go to the dead letters."
    return replace(_recovering(draft, shares), notes=(*draft.notes, note))


def _recovering(draft: Draft, shares: dict[str, int]) -> Draft:
    for item, share in shares.items():
        draft = draft.put(("steps", f"validate.{item}", "recover_on_failure"), True)
        draft = draft.put(("steps", f"validate.{item}", "max_rejected"), f"{share}%" if share > USUAL_SHARE else None)
    return draft


def _tried(draft: Draft) -> ValidatedFile:
    if draft.definition is None or draft.sample is None:
        raise draft.flaws[0].error
    return validate_file(draft.definition, draft.sample)

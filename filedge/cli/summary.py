"""A run's report, in words."""

from filedge.cli.output import say, table
from filedge.errors import counted
from filedge.results import Delivered, FailureState, Report


def headline(report: Report) -> str:
    parts = [f"{counted(len(report.committed), 'file')} {'would be ' if report.dry_run else ''}committed"]
    held = sum(each.state is FailureState.HELD for each in report.failed)
    others = {
        "failed": len(report.failed) - held,
        "held": held,
        "unreadable": len(report.unreadable),
        "skipped as seen before": report.files.skipped - len(report.still_changing),
        "still changing": len(report.still_changing),
    }
    parts += [f"{count:,} {what}" for what, count in others.items() if count]
    if not report.committed and not report.failed:
        parts[0] = "nothing new"
    return f"{report.pipeline}{' (dry run)' if report.dry_run else ''}: {', '.join(parts)}."


def _destination(each: Delivered) -> str:
    return each.where + (f", table {each.table}" if each.table else "") + (f" ({each.mode})" * (each.mode != "append"))


def summarise(report: Report, naming: str) -> None:
    """`naming` has the options that name its pipeline."""
    say(headline(report))
    if report.committed:
        say(f"Rows: {report.rows}.")
        say(table([(counted(e.count, e.unit), "→", _destination(e)) for e in report.destinations], [0], "  "))
    if any(step.rows_in for step in report.steps.values()):
        figures = [
            (id, s.rows_in, s.rows_out, s.rejected, s.dropped, f"{s.seconds:.3f}") for id, s in report.steps.items()
        ]
        say(table([("Step", "In", "Out", "Rejected", "Dropped", "Seconds"), *figures], right=range(1, 6)))
    if report.rows.rejected and not report.dry_run:
        say(f"To see the rejected rows: filedge dead-letters {naming}")
    if report.missed_observations:
        say(
            f"The dead letters hold {counted(report.missed_observations, 'missed observation')}. To send: "
            f"filedge dead-letters replay {naming} --observations --reason TEXT"
        )

"""A diff of definitions, for a terminal or a pull request."""

from collections.abc import Iterator

from filedge.errors import counted
from filedge.markdown import code
from filedge.results.workspace import Change, Diff, PipelineDiff

_SAME = "On the sample: every row and value comes out the same."


def _counts(pipeline: PipelineDiff) -> str:
    return f"{counted(len(pipeline.changes), 'change')}, {sum(bool(each.risk) for each in pipeline.changes)} risky"


def _risky_first(pipeline: PipelineDiff) -> list[Change]:
    return sorted(pipeline.changes, key=lambda change: not change.risk)


def as_text(diff: Diff) -> Iterator[str]:
    for pipeline in diff.pipelines:
        yield f"{pipeline.pipeline}: {_counts(pipeline)}"
        for change in _risky_first(pipeline):
            yield f"  ! {change.text}\n      risky: {change.risk}" if change.risk else f"  · {change.text}"
        yield ""
    if diff.sample is not None:
        yield "On the sample:" if diff.sample else _SAME
        for difference in diff.sample:
            yield f"  {difference.text}"
            yield from (f"      {example}" for example in difference.examples)


def as_markdown(diff: Diff) -> Iterator[str]:
    for pipeline in diff.pipelines:
        yield f"### {code(pipeline.pipeline)}: {_counts(pipeline)}\n"
        for change in _risky_first(pipeline):
            yield f"- {code(change.text)}" + (f" **Risky:** {change.risk}." if change.risk else "")
        yield ""
    if diff.sample is not None:
        yield "On the sample:\n" if diff.sample else _SAME
        for difference in diff.sample:
            yield f"- {code(difference.text)}"
            yield from (f"  - {code(example)}" for example in difference.examples)

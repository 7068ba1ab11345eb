"""Finding steps: by their metadata, and for a narrowed run."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from filedge.definition.metadata import Metadata
from filedge.definition.pipeline import Definition, Step
from filedge.errors import UsageError, quoted, suggestion


class Query(Struct, frozen=True):
    """Every filter must hold, exactly and in the same letter case. An empty query matches every step."""

    tags: Sequence[str] = ()
    owner: str | None = None
    domain: str | None = None

    def matches(self, metadata: Metadata | None) -> bool:
        own = metadata or Metadata()
        tags = {self.tags} if isinstance(self.tags, str) else set(self.tags)
        return tags <= set(own.tags) and self.owner in (None, own.owner) and self.domain in (None, own.domain)


def query_steps(definition: Definition, query: Query) -> list[Step]:
    """In the order in which they run. What they require is not added."""
    return [step for step in definition.steps.values() if query.matches(step.options.metadata)]


def explore(definition: Definition, text: str, by: str | None) -> dict[str | None, list[Step]]:
    """The steps whose id or metadata holds `text`, in any case, by their owner or domain. None has those with none."""
    groups: dict[str | None, list[Step]] = {}
    for id, step in definition.steps.items():
        metadata = step.options.metadata or Metadata()
        if text.casefold() in f"{id} {metadata.described}".casefold():
            groups.setdefault(getattr(metadata, by) if by else None, []).append(step)
    return groups


class Choice(Struct, frozen=True):
    selected: bool
    why: str


def choose(definition: Definition, targets: Sequence[str] = (), steps: Sequence[str] = ()) -> Mapping[str, Choice]:
    """Whether each step runs. A target, or a step named as one, brings what it requires; `steps` come alone."""
    graph, why = definition.graph, dict[str, str]()
    targets, steps = ([each] if isinstance(each, str) else each for each in (targets, steps))
    for what, names, valid in (("target", targets, [*definition.targets, *graph.order]), ("step", steps, graph.order)):
        for name in names:
            if name not in valid:
                raise UsageError(f"there is no {what} {quoted(name)}", advice=suggestion(name, valid))
    if not targets and not steps:
        return dict.fromkeys(graph.order, Choice(True, "the whole graph runs"))
    for name in targets:
        why |= dict.fromkeys(definition.targets.get(name, [name]), f"in the target {name}")
    for id in list(why):
        why |= {need: f"required by {id}" for need in graph.ancestors[id] if need not in why}
    why |= dict.fromkeys(steps, "named with --step")
    for id in why:
        for need in graph.ancestors[id] - why.keys():
            if definition.steps[need].effect.adds:
                raise UsageError(
                    f"{id} cannot run without the columns that {need} adds", advice="Name that too, or use --target."
                )
    return {id: Choice(id in why, why.get(id, "nothing that was asked for needs it")) for id in graph.order}

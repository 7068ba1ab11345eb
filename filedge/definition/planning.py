"""From declared steps to a plan: the added `validate`, each step's columns, and the joins that are refused."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from filedge.definition.graph import Graph
from filedge.definition.items import Columns, Item, name_clash
from filedge.definition.options import StepOptions
from filedge.definition.pipeline import Step
from filedge.definition.yaml.document import Flaw
from filedge.errors import quoted


class Plan(Struct, frozen=True):
    graph: Graph
    steps: Mapping[str, Step]
    delivered: Mapping[str, Columns]


def item_of(id: str, declared: str | None) -> str:
    return declared or id.partition(".")[2]


def plan(
    items: Mapping[str, Item], declared: Mapping[str, StepOptions], strict: StepOptions, flaws: list[Flaw]
) -> Plan:
    """`declared` has no cycle and names only known items and steps. `strict` is the validate step to add."""
    options = dict(declared)
    owner = {id: item_of(id, step.item) for id, step in declared.items()}
    requires = {id: tuple(dict.fromkeys(step.requires)) for id, step in declared.items()}
    for item in items:
        own = [id for id in options if owner[id] == item]
        if any(options[id].sets_types for id in own):
            continue
        added, graph = f"validate.{item}", Graph(dict(requires))
        if added in options:
            flaws.append(Flaw(("steps", added), f"{added} is the id of {item}'s own validate step. Rename this one."))
            continue
        cleans = [id for id in own if options[id].prepares_text]
        before = set(cleans).union(*(graph.ancestors[id] for id in cleans))
        after = set(own) - before
        for id in after:
            if not after & graph.ancestors[id]:
                requires[id] = (*requires[id], added)
        options[added], owner[added], requires[added] = strict, item, graph.last(cleans)

    graph = Graph(requires)
    steps: dict[str, Step] = {}
    reshaping: list[Step] = []
    for id in graph.order:
        earlier = (step for step in reshaping if step.item == owner[id] and step.id in graph.ancestors[id])
        columns = _after(items[owner[id]].columns, earlier)
        step = steps[id] = Step(id, owner[id], options[id], columns, options[id].effect(columns), id not in declared)
        if step.effect.adds or step.effect.drops:
            reshaping.append(step)
        flaws.extend(flaw.under("steps", id) for flaw in _step_flaws(step))
    delivered = {name: _after(item.columns, (s for s in reshaping if s.item == name)) for name, item in items.items()}
    for name in items:
        flaws.extend(_join_flaws(graph, [step for step in steps.values() if step.item == name]))
        if not delivered[name]:
            flaws.append(Flaw(("items", name), f"the steps drop every column of {name}."))
    return Plan(graph, steps, delivered)


def _after(columns: Columns, steps: Iterable[Step]) -> Columns:
    for step in steps:
        columns = step.effect.applied_to(columns)
    return columns


def _step_flaws(step: Step) -> Iterator[Flaw]:
    yield from step.options.flaws(step.columns)
    if "max_rejected" in step.options.model_fields_set and not step.options.recover_on_failure:
        yield Flaw(("max_rejected",), "max_rejected has no effect without `recover_on_failure: true`.", True)
    taken = {name.casefold(): name for name in step.columns} if step.effect.adds else {}
    for name in step.effect.adds:
        if clash := name_clash(name, taken):
            yield Flaw((), clash)
        taken[name.casefold()] = name


def _join_flaws(graph: Graph, steps: list[Step]) -> Iterator[Flaw]:
    """Refuse what would make a result depend on which of two steps finished last."""
    typing = [step for step in steps if step.options.sets_types]
    grouping = [step for step in steps if step.effect.groups]
    writer: dict[str, Step] = {}
    orderer: Step | None = None
    for step in steps:
        # Steps come in order, so one that is ordered after the last writer is ordered after all of them.
        clashes: dict[str, str] = {}
        for name in sorted({*step.effect.writes, *step.effect.adds, *step.effect.drops}):
            other = writer.get(name.casefold())
            if other and other is not step and not graph.ordered(step.id, other.id):
                clashes.setdefault(other.id, f"write {quoted(name)}")
            writer[name.casefold()] = step
        if step.effect.orders:
            if orderer and not graph.ordered(step.id, orderer.id):
                clashes.setdefault(orderer.id, "order the rows")
            orderer = step
        for other in typing:
            if step.options.prepares_text and step.id not in graph.ancestors[other.id]:
                message = f"{step.id} works on text, so it must come before {other.id}. Have {other.id} require it."
                yield Flaw(("steps", step.id), message)
            elif step.effect.writes and not graph.ordered(step.id, other.id):
                clashes.setdefault(other.id, f"write {quoted(min(step.effect.writes))}")
        taking = [each for each in grouping if each.id in graph.requires[step.id] and not step.options.sets_types]
        for early in [*taking, step] if step.effect.picks else taking:
            for other in typing:
                if other.options.recover_on_failure and not (
                    graph.ordered(other.id, early.id) or graph.ordered(other.id, step.id)
                ):
                    message = (
                        f"{step.id} keeps only the first row of each key, which {other.id} may reject, and the "
                        f"valid rows of that key would be lost. Have it require {other.id} too."
                    )
                    yield Flaw(("steps", step.id), message)
        for id, what in clashes.items():
            yield Flaw(("steps", step.id), f"{id} and {step.id} both {what}. Have one of them require the other.")

"""From declared steps to a plan: the added `validate`, each step's columns, and the joins that are refused."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product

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
        own = {id: step for id, step in options.items() if owner[id] == item}
        if any(step.sets_types for step in own.values()):
            continue
        added = f"validate.{item}"
        if added in options:
            flaws.append(
                Flaw(("steps", added), f"{added} is the id of {item}'s own validate step", advice="Rename this one.")
            )
            continue
        requires |= _edges_of_validate(added, own, Graph(dict(requires)))
        options[added], owner[added] = strict, item

    graph = Graph(requires)
    steps: dict[str, Step] = {}
    reshaping: dict[str, list[Step]] = {name: [] for name in items}  # the steps that add or drop columns
    for id in graph.order:
        item = owner[id]
        columns = _after(items[item].columns, (step for step in reshaping[item] if step.id in graph.ancestors[id]))
        step = steps[id] = Step(id, item, options[id], columns, options[id].effect(columns), id not in declared)
        if step.effect.adds or step.effect.drops:
            reshaping[item].append(step)
        flaws.extend(flaw.under("steps", id) for flaw in _step_flaws(step))
    delivered = {name: _after(item.columns, reshaping[name]) for name, item in items.items()}
    for name in items:
        flaws.extend(_join_flaws(graph, [step for step in steps.values() if step.item == name]))
        if not delivered[name]:
            flaws.append(Flaw(("items", name), f"the steps drop every column of {name}."))
    return Plan(graph, steps, delivered)


def _edges_of_validate(added: str, own: Mapping[str, StepOptions], graph: Graph) -> dict[str, tuple[str, ...]]:
    """The requirements that put an added step after an item's steps on text, and before its other steps."""
    cleans = [id for id, step in own.items() if step.prepares_text]
    before = set(cleans).union(*(graph.ancestors[id] for id in cleans))
    after = own.keys() - before
    first = [id for id in after if not after & graph.ancestors[id]]
    return {id: (*graph.requires[id], added) for id in first} | {added: graph.last(cleans)}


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
            yield clash
        taken[name.casefold()] = name


def _join_flaws(graph: Graph, steps: list[Step]) -> Iterator[Flaw]:
    """Refuse what would make a result depend on which of two steps finished last."""
    typing = [step for step in steps if step.options.sets_types]
    grouping = [step for step in steps if step.effect.groups]
    for step, clashes in _clashes(graph, steps):
        for validate in typing:
            if step.options.prepares_text and step.id not in graph.ancestors[validate.id]:
                cause = f"{step.id} works on text, so it must come before {validate.id}"
                yield Flaw(("steps", step.id), cause, advice=f"Have {validate.id} require it.")
            elif step.effect.writes and not graph.ordered(step.id, validate.id):
                clashes.setdefault(validate.id, f"write {quoted(min(step.effect.writes))}")
        yield from _lost_row_flaws(graph, step, grouping, typing)
        for id, what in clashes.items():
            yield Flaw(
                ("steps", step.id), f"{id} and {step.id} both {what}", advice="Have one of them require the other."
            )


def _clashes(graph: Graph, steps: list[Step]) -> Iterator[tuple[Step, dict[str, str]]]:
    """Each step, with the earlier ones that may run beside it and do the same: by their ids, what both do."""
    # Steps come in order, so one that is ordered after the last writer is ordered after all of them.
    last_writer: dict[str, Step] = {}
    last_sorter: Step | None = None
    for step in steps:
        clashes: dict[str, str] = {}
        for name in sorted({*step.effect.writes, *step.effect.adds, *step.effect.drops}):
            other = last_writer.get(name.casefold())
            if other and other is not step and not graph.ordered(step.id, other.id):
                clashes.setdefault(other.id, f"write {quoted(name)}")
            last_writer[name.casefold()] = step
        if step.effect.orders:
            if last_sorter and not graph.ordered(step.id, last_sorter.id):
                clashes.setdefault(last_sorter.id, "order the rows")
            last_sorter = step
        yield step, clashes


def _lost_row_flaws(graph: Graph, step: Step, grouping: list[Step], typing: list[Step]) -> Iterator[Flaw]:
    """Refuse to pick one row of each key while a step on another branch may still reject that row."""
    required = [each for each in grouping if each.id in graph.requires[step.id]]
    pickers = [] if step.options.sets_types else required
    if step.effect.picks:
        pickers.append(step)
    rejecting = [each for each in typing if each.options.recover_on_failure]
    for picker, other in product(pickers, rejecting):
        if not graph.ordered(other.id, picker.id) and not graph.ordered(other.id, step.id):
            cause = (
                f"{step.id} keeps only the first row of each key, which {other.id} may reject, and the "
                "valid rows of that key would be lost"
            )
            yield Flaw(("steps", step.id), cause, advice=f"Have it require {other.id} too.")

"""Edits to a draft's steps, aspects and exporters. None of them can make a cycle."""

from __future__ import annotations

from collections.abc import Sequence

from filedge.authoring.draft import Draft
from filedge.definition.graph import Graph
from filedge.engine.kinds import KINDS
from filedge.errors import UsageError


def requires_of(draft: Draft, id: str) -> tuple[str, ...]:
    needs = draft.get("steps", id, "requires", default=())
    if isinstance(needs, str):
        return (needs,)
    return tuple(map(str, needs)) if isinstance(needs, list | tuple) else ()


def graph_of(draft: Draft) -> Graph:
    """The plan's graph. For a draft with errors, as much of the declared one as can be drawn."""
    if draft.definition:
        return draft.definition.graph
    ids = list(draft.section("steps"))
    requires = {id: tuple(need for need in requires_of(draft, id) if need in ids) for id in ids}
    while cycles := Graph(requires).cycles():
        requires[cycles[0][0]] = tuple(need for need in requires[cycles[0][0]] if need != cycles[0][1])
    return Graph(requires)


def may_require(draft: Draft, id: str) -> list[str]:
    graph = graph_of(draft)
    own = draft.steps_of(draft.item_of("steps", id))
    return [each for each in graph.order if each in own and each != id and id not in graph.ancestors[each]]


def set_requires(draft: Draft, id: str, needs: Sequence[str]) -> Draft:
    if barred := set(needs) - {*may_require(draft, id), *requires_of(draft, id)}:
        raise UsageError(f"{id} cannot require {min(barred)}: that would make a cycle")
    return (
        draft
        if set(needs) == set(requires_of(draft, id))
        else draft.put(("steps", id, "requires"), list(needs) or None)
    )


def free_id(draft: Draft, section: str, kind: str, name: str) -> str:
    taken = draft.section(section)
    return next(id for n in range(1, len(taken) + 2) if (id := f"{kind}.{name}{f'_{n}' * (n > 1)}") not in taken)


def add_step(draft: Draft, kind: str, item: str, after: str | None) -> tuple[Draft, str]:
    """A new step behind `after`, or else last. One that works on text goes in before the item's validate."""
    id, graph, own = free_id(draft, "steps", kind, item), graph_of(draft), draft.steps_of(item)
    needs = [after] if after in own else list(graph.last(own))
    followers = []
    if KINDS.steps[kind].prepares_text:
        cleans = [each for each in own if getattr(KINDS.steps.get(each.partition(".")[0]), "prepares_text", False)]
        needs = list(graph.last(cleans))
        followers = [each for each in own if each not in cleans and set(requires_of(draft, each)) <= set(cleans)]
    options = ({} if id == f"{kind}.{item}" else {"item": item}) | ({"requires": needs} if needs else {})
    draft = draft.put(("steps", id), options)
    for each in followers:
        draft = draft.put(("steps", each, "requires"), [id])
    return draft, id


def remove_step(draft: Draft, id: str) -> Draft:
    """The steps that required it now require what it did."""
    if id not in draft.section("steps"):
        raise UsageError(f"the plan adds {id}, since every item needs a validate step")
    inherited = requires_of(draft, id)
    for other in draft.section("steps"):
        if id in (needs := requires_of(draft, other)):
            kept = dict.fromkeys(each for need in needs for each in (inherited if need == id else [need]))
            draft = draft.put(("steps", other, "requires"), list(kept) or None)
    return draft.put(("steps", id), None)


def dedupe_by(draft: Draft, item: str, column: str) -> Draft:
    id = next((each for each in draft.steps_of(item) if each.startswith("dedupe.")), None)
    draft, id = (draft, id) if id else add_step(draft, "dedupe", item, None)
    return draft.put(("steps", id, "by"), [column])


def declare(draft: Draft, id: str) -> Draft:
    """Write out the validate step that the plan adds, with its place in the graph, so that it can be edited."""
    graph = graph_of(draft)
    for each in (id, *(other for other in graph.order if id in graph.requires[other])):
        draft = draft.put(
            ("steps", each),
            {
                **draft.section("steps", each),
                **({"requires": list(graph.requires[each])} if graph.requires[each] else {}),
            },
        )
    return draft

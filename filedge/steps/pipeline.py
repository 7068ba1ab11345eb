"""`pipeline`: another pipeline's steps as one step. The engine runs them, on this item's rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Self

from msgspec.structs import replace
from pydantic import PrivateAttr

from filedge.definition.items import Columns, Item
from filedge.definition.model import Name
from filedge.definition.options import Context, Effect, StepOptions
from filedge.definition.pipeline import Definition, binding_flaws
from filedge.definition.planning import plan
from filedge.definition.yaml.document import Flaw
from filedge.errors import UsageError, quoted, suggestion
from filedge.steps.protocol import Nesting
from filedge.workspace.registry import config_in


class Pipeline(Nesting):
    """Runs another pipeline's steps as one step. Its source, exporters, aspects and metadata play no part."""

    pipeline: Name | None = None
    """The other pipeline's id."""
    file: Name | None = None
    """Or its pipeline.yaml, from the workspace's root."""
    from_item: Name | None = None
    """The item whose steps to run. Default: its only one."""

    _child: Definition | None = PrivateAttr(None)
    _item: str = PrivateAttr("")

    def resolved(self, context: Context) -> Self:
        if (self.pipeline is None) == (self.file is None):
            raise UsageError("a pipeline step needs either pipeline or file")
        child: Definition = context.load(self.file or config_in(context.root, str(self.pipeline)))
        item = self.from_item or (next(iter(child.items)) if len(child.items) == 1 else "")
        if item not in child.items:
            raise UsageError(f"from_item {quoted(item)} is none of its items", advice=suggestion(item, child.items))
        # Unless it says otherwise, it recovers as the other pipeline's validate does.
        theirs = child.steps[child.typing_step(item)].options
        inherited = (
            {"recover_on_failure": True, "max_rejected": theirs.max_rejected} if theirs.recover_on_failure else {}
        )
        own = {} if "recover_on_failure" in self.model_fields_set else inherited
        found = self.model_copy(update={key: value for key, value in own.items() if key not in self.model_fields_set})
        found._child, found._item = child, item
        return found

    def inner(self) -> Iterator[StepOptions]:
        if self._child:
            for step in self._child.steps.values():
                if step.item == self._item:
                    yield from (step.options, *step.options.inner())

    def nested(self, columns: Columns, flaws: list[Flaw]) -> Definition:
        assert self._child
        child, item = self._child, self._item
        own = {id for id, step in child.steps.items() if step.item == item}
        steps = {
            id: child.steps[id].options.model_copy(
                update={"requires": child.graph.last(child.graph.ancestors[id] & own)}
            )
            for id in own
        }
        items = {item: Item.model_construct(columns=dict(columns))}
        planned = plan(items, steps, steps[child.typing_step(item)], flaws)
        return replace(
            child, items=items, graph=planned.graph, steps=planned.steps, delivered=planned.delivered, aspects={}
        )

    def effect(self, columns: Columns) -> Effect:
        nested = self.nested(columns, [])
        after, effects = nested.delivered[self._item], [step.effect for step in nested.steps.values()]
        return Effect(
            writes=frozenset(name for effect in effects for name in effect.writes if name in columns),
            adds={name: column for name, column in after.items() if name not in columns},
            drops=frozenset(columns.keys() - after.keys()),
            picks=any(effect.groups or effect.picks for effect in effects),
            compares=any(effect.compares for effect in effects),
            remembers=any(effect.remembers for effect in effects),
            orders=any(effect.orders for effect in effects),
        )

    def _told(self, flaws: list[Flaw]) -> Iterator[Flaw]:
        return (
            Flaw((), f"in {self.file or self.pipeline}, {flaw.key[1]}: {flaw.cause}", advice=flaw.advice)
            for flaw in flaws
        )

    def flaws(self, columns: Columns) -> Iterator[Flaw]:
        flaws: list[Flaw] = []
        for id, step in self.nested(columns, flaws).steps.items():
            if step.effect.asserts:
                flaws.append(Flaw(("steps", id), "assertions name their pipeline, so put this step in the outer one."))
        yield from self._told(flaws)

    def binding_flaws(self, columns: Columns) -> Iterator[Flaw]:
        yield from self._told(binding_flaws(self.nested(columns, []).steps, {}, {}))

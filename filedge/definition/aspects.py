"""Aspects expanded: for each step, the chain of identity steps before and after it, and what wraps its call."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from filedge.definition.pipeline import Definition


class Chain(Struct, frozen=True):
    """Aspect ids, in the order in which they run."""

    before_step: Sequence[str]
    around: Sequence[str]
    after_step: Sequence[str]

    @property
    def ids(self) -> list[str]:
        return [*self.before_step, *self.around, *self.after_step]


def chains(definition: Definition) -> Mapping[str, Chain]:
    """Of the steps that have any aspect."""
    aspects = sorted(((id, each) for id, each in definition.aspects.items() if each.enabled), key=lambda a: a[1].order)
    found: dict[str, Chain] = {}
    for step in definition.graph.order:
        own = [(id, each) for id, each in aspects if each.scope == "global" or step in each.target_steps]
        places = ([id for id, each in own if ("" if each.wraps else each.position) == at] for at in _PLACES)
        if own:
            found[step] = Chain(*places)
    return found


_PLACES = ("before_step", "", "after_step")

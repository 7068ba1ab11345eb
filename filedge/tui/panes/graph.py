"""The graph: the steps in their waves, with the sample's rows flowing through them."""

from __future__ import annotations

import textwrap
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from filedge.authoring.edits import graph_edits
from filedge.definition.aspects import chains
from filedge.definition.graph import Graph
from filedge.definition.yaml.document import Key
from filedge.errors import counted
from filedge.plugins import KINDS
from filedge.tui.diagram import Diagram, Node
from filedge.tui.dialogs import Pick, PickSeveral
from filedge.tui.explore import Explore
from filedge.tui.grid import Grid
from filedge.tui.panes.pane import Pane, summary

# The ends of an item's graph. No step's id starts with a space.
READ, DELIVER = " read ", " deliver "


class GraphPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "options", "Options"),
        Binding("a", "add", "Add"),
        Binding("w", "rewire", "Rewire"),
        Binding("f", "removed", "Removed"),
        Binding("o", "aspects", "Observe the step with an aspect", show=False),
        Binding("d,delete", "remove", "Remove the step", show=False),
        Binding("r", "run_scripts", "Run scripts"),
        Binding("slash", "explore", "Explore steps by metadata", show=False),
    ]
    removed = False

    def compose(self) -> ComposeResult:
        with Horizontal(classes="split"):
            yield Diagram()
            yield Grid(id="step-rows", widest=24)

    @property
    def selected(self) -> str:
        return self.query_one(Diagram).selected

    @property
    def item(self) -> str:
        id = self.selected
        return id.removeprefix(READ).removeprefix(DELIVER) if id.startswith(" ") else self.draft.item_of("steps", id)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "explore":
            return self.draft.definition is not None
        if action == "run_scripts":
            return bool(self.preview.held_back)
        return bool(self.selected) and (action == "add" or not self.selected.startswith(" "))

    def show(self) -> None:
        draft, preview, graph = self.draft, self.preview, graph_edits.graph_of(self.draft)
        with_errors = {error.key[1] for error in draft.flaws if error.key[:1] == ("steps",) and len(error.key) > 1}
        self.chains = chains(draft.definition) if draft.definition else {}
        requires, nodes = dict(graph.requires), {}
        for id in graph.order:
            flow = preview.flows.get(id)
            counts = [(f"{flow.left:,}", "dim")] if flow else [("not run" if preview.held_back else "…", "dim")]
            if flow and flow.rejected:
                counts.append((f" ✗{flow.rejected:,}", "bad"))
            if flow and flow.dropped:
                counts.append((f" −{flow.dropped:,}", "warn"))
            if self._aspects(id):
                counts.append((f" ◆{len(self._aspects(id))}", "accent"))
            nodes[id] = Node(
                id, [("has an error", "bad")] if id in with_errors else counts, "bad" if id in with_errors else "strong"
            )
        for item in draft.section("items"):
            own = [id for id in graph.order if draft.item_of("steps", id) == item]
            requires |= {id: (READ + item,) for id in own if not requires[id]}
            requires |= {READ + item: (), DELIVER + item: graph.last(own) or (READ + item,)}
            known = item in preview.results
            kinds = [
                id.partition(".")[0] for id in draft.section("exporters") if draft.item_of("exporters", id) == item
            ]
            nodes[READ + item] = Node(item, [(counted(preview.read(item), "row") if known else "…", "dim")], "accent")
            delivered = counted(len(preview.results[item].delivered), "row") if known and not preview.held_back else "…"
            nodes[DELIVER + item] = Node(
                " + ".join(kinds) or "no exporter", [(delivered, "dim")], "good" if kinds else "bad"
            )
        diagram = self.query_one(Diagram)
        diagram.titled(
            f"{counted(len(graph.order), 'step')} in {counted(len(graph.waves), 'wave')}",
            "✗ rejected · − dropped" + " · ◆ aspects" * bool(draft.section("aspects")),
        )
        diagram.show(Graph(requires), nodes)
        self.moved()

    def _aspects(self, id: str) -> list[str]:
        return self.chains[id].ids if id in self.chains else []

    def action_aspects(self) -> None:
        """Edit one of the step's aspects, or give it a new one."""
        step, draft = self.selected, self.draft
        choices = {id: (id, "edit it") for id in self._aspects(step)}
        choices |= {kind: (f"new {kind}", summary(model)) for kind, model in KINDS.aspects.items()}

        def chosen(choice: str) -> None:
            kind, base = choice.partition(".")[0], draft
            if choice == kind:
                choice = graph_edits.free_id(draft, "aspects", kind, step.partition(".")[0])
                base = draft.put(("aspects", choice), {"scope": "steps", "target_steps": [step]})
            self.form(choice, KINDS.aspects[kind], ("aspects", choice), base=base, names=list(self.chains))

        self.ask(Pick(f"Aspects of {step}", choices), chosen)

    def reveal(self, key: Key) -> None:
        self.query_one(Diagram).select(str(key[1]) if len(key) > 1 else "")

    @on(Diagram.Moved)
    def moved(self) -> None:
        id, item, preview, rows = self.selected, self.item, self.preview, self.query_one("#step-rows", Grid)
        self.refresh_bindings()
        flow = preview.flows.get(id)
        if item not in preview.results or not (
            flow or id.startswith(READ) or (id.startswith(DELIVER) and not preview.held_back)
        ):
            rows.titled("Rows")
            text = preview.error or ("Press r to run the scripts." if preview.held_back else "…")
            rows.show((), [[(line, "dim")] for line in textwrap.wrap(text, 32)])
        elif flow is None:
            rows.titled("As read" if id.startswith(READ) else "As delivered")
            rows.show_listing(preview.parsed(item) if id.startswith(READ) else preview.delivered(item))
        elif self.removed:
            rows.titled(f"Removed by {id}", "f its output")
            rows.show_listing(preview.removed(item, id))
        else:
            rows.titled(
                f"After {id}", f"f {flow.rejected + flow.dropped:,} removed" if flow.rejected + flow.dropped else ""
            )
            rows.show_listing(preview.output(item, id))

    def action_explore(self) -> None:
        assert self.draft.definition
        self.ask(Explore(self.draft.definition), self.query_one(Diagram).select)

    def action_removed(self) -> None:
        self.removed = not self.removed
        self.moved()

    @on(Diagram.Chosen)
    def action_options(self) -> None:
        id = self.selected
        if model := KINDS.steps.get(id.partition(".")[0]):
            base = self.draft
            if id not in base.section("steps"):
                base = graph_edits.declare(base, id)
            self.form(
                id, model, ("steps", id), base=base, without=("item", "requires"), names=base.columns_of(self.item)
            )

    def action_add(self) -> None:
        def chosen(kind: str) -> None:
            base, id = graph_edits.add_step(self.draft, kind, self.item, self.selected)
            self.form(
                id,
                KINDS.steps[kind],
                ("steps", id),
                base=base,
                without=("item", "requires"),
                names=base.columns_of(self.item),
            )

        where = "last" if self.selected.startswith(" ") else f"after {self.selected}"
        self.ask(
            Pick(f"Add a step {where}", {kind: (kind, summary(model)) for kind, model in KINDS.steps.items()}), chosen
        )

    def action_rewire(self) -> None:
        id = self.selected
        base = self.draft if id in self.draft.section("steps") else graph_edits.declare(self.draft, id)
        current = graph_edits.requires_of(base, id)
        choices = list(dict.fromkeys([*graph_edits.may_require(base, id), *current]))
        picker = PickSeveral(
            f"{id} requires", choices, current, "Steps that come after it are not offered: that would be a cycle."
        )
        self.ask(picker, lambda needs: self.editor.edit(lambda _: graph_edits.set_requires(base, id, needs)))

    def action_remove(self) -> None:
        self.editor.edit(lambda draft: graph_edits.remove_step(draft, self.selected))

    def action_run_scripts(self) -> None:
        text = f"{', '.join(self.preview.held_back)} would run code on this machine, with your rights."
        self.ask(
            Pick("Run the scripts?", {False: ("No", ""), True: ("Yes", "until the steps change")}, text=text),
            self.editor.allow_scripts,
        )

"""Give a YAML file new values by changing only the text that has to change.

A round trip through ruamel.yaml would respell nulls, booleans, spacing and line ends, so text is spliced at the
positions of the nodes instead.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from msgspec import Struct
from ruamel.yaml.nodes import MappingNode, ScalarNode

from filedge.definition.yaml.document import Document, Key, parse_document
from filedge.definition.yaml.writing import block_lines, entry_lines, flow, is_inline
from filedge.errors import DefinitionError, UsageError

Splice = tuple[int, int, str]
_ALIAS = re.compile(r"(?:\s|[:,\[-]|#[^\n]*)*(\*[^\s,\]}]+)")


def same(one: Any, other: Any) -> bool:
    """Equal, with keys in the same order, and with true and 1 apart."""
    return flow(one) == flow(other)


def edited(document: Document, data: Mapping[str, Any]) -> str:
    # Changing an anchored value changes its aliases too. A second pass gives those their own values back.
    # If an anchor goes altogether, its aliases are written out in the same pass.
    expand = False
    for _ in range(5):
        if same(document.data, data):
            return document.text
        text = document.text
        splices = sorted(_Editor(document, expand).changes((), document.data, data), key=lambda each: each[:2])
        for start, end, new in reversed(splices):
            text = text[:start] + new + text[end:]
        try:
            document = parse_document(text, document.path)
        except DefinitionError:
            expand = True
    raise UsageError("this change cannot be made in place", subject=document.path, advice="Make it in the file itself.")


class _Entry(Struct, frozen=True):
    """An entry of a mapping or a sequence, as it stands in the text."""

    name: Any  # its key, or its index
    start: int
    value_start: int
    end: int
    alias: bool


def _is_editable_by_entry(node: Any, old: Any, new: Any) -> bool:
    """Whether both values are mappings or both sequences, neither empty, and the text has every entry itself."""
    alike = isinstance(old, Mapping) == isinstance(new, Mapping) and isinstance(new, Mapping | list | tuple)
    merges = isinstance(node, MappingNode) and any(str(name.tag).endswith(":merge") for name, _ in node.value)
    has_own_entries = not isinstance(node, ScalarNode) and not merges
    return alike and has_own_entries and bool(old and new)


class _Editor:
    def __init__(self, document: Document, expand: bool) -> None:
        self.document, self.text, self.expand = document, document.text, expand
        self.newline = "\r\n" if "\r\n" in self.text else "\n"

    def entries(self, node: Any) -> list[_Entry]:
        found, at = [], node.start_mark.index
        pairs = node.value if isinstance(node, MappingNode) else [(None, each) for each in node.value]
        for index, (name, value) in enumerate(pairs):
            since = name.end_mark.index if name else at
            # An alias is its anchor's node, and so has the anchor's position.
            alias = _ALIAS.match(self.text, since) if value.start_mark.index < since else None
            if alias:
                start, at = alias.span(1)
            elif isinstance(value, ScalarNode) and value.start_mark.index == value.end_mark.index:
                gap = re.compile(r"(?:\s|#[^\n]*)*[:-]" if name or not node.flow_style else "").match(self.text, since)
                start = at = gap.end() if gap else since
            else:
                start, at = value.start_mark.index, self.end(value)
            first = name.start_mark.index if name else start
            if not (name or node.flow_style):
                first = self.text.rindex("-", 0, start)
            found.append(_Entry(name.value if name else index, first, start, at, bool(alias)))
        return found

    def end(self, node: Any) -> int:
        if isinstance(node, ScalarNode):
            return (
                len(self.text[: node.end_mark.index].rstrip()) if node.style in ("|", ">") else int(node.end_mark.index)
            )
        return int(node.end_mark.index) if node.flow_style else self.entries(node)[-1].end

    def line_start(self, at: int) -> int:
        return max(self.text.rfind("\n", 0, at) + 1, int(self.text.startswith("\ufeff")))

    def line_end(self, at: int) -> int:
        """Before the line's own end."""
        found = re.compile(r"\r?\n|\Z").search(self.text, at)
        return found.start() if found else at

    def lines(self, lines: Sequence[str]) -> str:
        return "".join(self.newline + line for line in lines)

    def changes(self, key: Key, old: Any, new: Any) -> Iterator[Splice]:
        """For two mappings or two sequences, neither empty."""
        node: Any = self.document.values[key]
        entries = self.entries(node)
        if isinstance(old, Mapping):
            entries = [entry for entry in entries if entry.name in old]  # without <<
            own = {entry.name for entry in entries}
            wanted = [name for name in new if name in own or name not in old or not same(old[name], new[name])]
            before, after = [entry.name for entry in entries], wanted
        else:
            wanted = list(range(len(new)))
            before, after = list(map(flow, old)), list(map(flow, new))
        kept: list[_Entry] = []
        removed: list[_Entry] = []
        added: dict[int, list[Any]] = {}  # by the number of kept entries that they follow
        for action, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            pairs = list(zip(entries[a:b], wanted[c:d], strict=False))
            if action != "equal" and isinstance(old, Mapping) and b - a != d - c:
                pairs = []  # not a plain renaming
            for entry, name in pairs:
                if isinstance(old, Mapping) and entry.name != name:
                    yield entry.start, self.document.names[*key, entry.name].end_mark.index, flow(name)
                yield from self.value(key, node, entry, old[entry.name], new[name])
                kept.append(entry)
            removed += entries[a + len(pairs) : b]
            added.setdefault(len(kept), []).extend(wanted[c + len(pairs) : d])
        everything = self.entries(node)
        rearrange = self.in_flow if node.flow_style else self.in_block
        yield from rearrange(key, new, everything, kept, removed, {at: names for at, names in added.items() if names})

    def value(self, parent: Key, holder: Any, entry: _Entry, old: Any, new: Any) -> Iterator[Splice]:
        borrows = entry.alias or (isinstance(old, Mapping | tuple) and "*" in self.text[entry.value_start : entry.end])
        if same(old, new) and not (self.expand and borrows):
            return
        key = (*parent, entry.name)
        node: Any = self.document.values[key]
        if not entry.alias and _is_editable_by_entry(node, old, new):
            yield from self.changes(key, old, new)
        elif holder.flow_style or not isinstance(holder, MappingNode) or is_inline(key, new):
            yield from self.inline_value(key, holder, entry, new)
        else:
            yield from self.block_value(key, entry, new)

    def starts_below_key(self, entry: _Entry) -> bool:
        return "\n" in self.text[entry.start : entry.value_start]

    def after_colon(self, key: Key) -> int:
        return self.text.index(":", self.document.names[key].end_mark.index) + 1

    def inline_value(self, key: Key, holder: Any, entry: _Entry, new: Any) -> Iterator[Splice]:
        """Write a value afresh, straight after its colon or hyphen."""
        named = isinstance(holder, MappingNode)
        if named and self.starts_below_key(entry):  # a comment after the key stays on the key's line
            start = self.after_colon(key)
            yield start, start, " " + flow(new)
            yield self.line_end(start), entry.end if holder.flow_style else self.line_end(entry.end), ""
            return
        before = self.text[entry.value_start - 1]
        gap = ": " if named and before != ":" else " "
        gap = "" if before in " \t[{" else gap
        anchor = re.compile(r"&\S+ ").match(self.text, entry.value_start, entry.end)
        yield entry.value_start, entry.end, gap + (anchor[0] if anchor else "") + flow(new)

    def block_value(self, key: Key, entry: _Entry, new: Any) -> Iterator[Splice]:
        """Write a value afresh, on the lines below its key."""
        lines = self.lines(block_lines(key, new, entry.start - self.line_start(entry.start) + 2))
        end = self.line_end(entry.end)
        if self.starts_below_key(entry):
            yield self.line_end(self.after_colon(key)), end, lines
        else:
            yield len(self.text[: entry.value_start].rstrip(" \t")), entry.end, ""
            yield end, end, lines

    def in_block(
        self,
        key: Key,
        new: Any,
        entries: list[_Entry],
        kept: list[_Entry],
        removed: list[_Entry],
        added: dict[int, list[Any]],
    ) -> Iterator[Splice]:
        first = entries[0]
        indent = first.start - self.line_start(first.start)
        # The first entry of a mapping in a list shares its line with the hyphen.
        shares_line = bool(self.text[self.line_start(first.start) : first.start].strip())
        for at, names in added.items():
            lines = [
                line
                for name in names
                for line in ([""] if not key else []) + entry_lines((*key, name), new[name], indent)
            ]
            if at:
                end = self.line_end(kept[at - 1].end)
                yield end, end, self.lines(lines)
            elif first in removed:
                removed = removed[1:]
                yield first.start, self.line_end(first.end), self.lines(lines).lstrip()
                shares_line = False
            else:
                yield first.start, first.start, self.lines([*lines, " " * indent])[len(self.newline) :].lstrip()
        if shares_line and first in removed:
            removed = [entry for entry in removed if entry.start > kept[0].start]
            yield first.start, kept[0].start, ""
        for entry in removed:
            start, end = self.line_start(entry.start), self.line_end(entry.end)
            if start > 1:
                yield start - (2 if self.text[start - 2] == "\r" else 1), end, ""
            else:
                yield start, end, ""

    def in_flow(
        self,
        key: Key,
        new: Any,
        entries: list[_Entry],
        kept: list[_Entry],
        removed: list[_Entry],
        added: dict[int, list[Any]],
    ) -> Iterator[Splice]:
        def text(names: list[Any]) -> str:
            return ", ".join(
                flow({name: new[name]} if isinstance(new, Mapping) else [new[name]])[1:-1] for name in names
            )

        if not kept:
            yield entries[0].start, entries[-1].end, text(added[0])
            return
        for at, names in added.items():
            yield (
                (kept[at - 1].end, kept[at - 1].end, f", {text(names)}")
                if at
                else (entries[0].start, entries[0].start, f"{text(names)}, ")
            )
        for index, entry in enumerate(entries):
            if entry in removed and entry.start < kept[-1].start:
                yield entry.start, entries[index + 1].start, ""
        if entries[-1] in removed:
            yield kept[-1].end, entries[-1].end, ""

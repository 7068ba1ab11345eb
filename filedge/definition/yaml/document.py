"""YAML text as plain values that remember where they stood."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from msgspec import Struct
from msgspec.structs import replace
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from filedge.errors import DefinitionError, Problem, UsageError, quoted, sentences

MAX_BYTES = 2 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000

Key = tuple[str | int, ...]


class Flaw(Struct, frozen=True):
    """Something wrong at a key. It is reported at the key's value, or with `at_name` at the key itself."""

    key: Key
    cause: str
    at_name: bool = False
    advice: str = ""

    @property
    def message(self) -> str:
        return sentences(self.cause, self.advice)

    @property
    def error(self) -> UsageError:
        """For where there is no file to point into."""
        return UsageError(self.cause, advice=self.advice)

    def under(self, *parents: str | int) -> "Flaw":
        return replace(self, key=(*parents, *self.key))


class Fraction(float):
    """A YAML float that keeps its digits, so that `default: 1.50` can stay `1.50`."""

    text: str


class Document(Struct, frozen=True):
    """A parsed YAML file. Mappings are dicts with text keys, and sequences are tuples."""

    path: str
    text: str
    data: Any
    values: Mapping[Key, Node]
    names: Mapping[Key, Node]

    def problem(self, flaw: Flaw) -> Problem:
        key = flaw.key
        while key and key not in self.values:
            key = key[:-1]
        node = self.values.get(key)
        if flaw.at_name or key != flaw.key or isinstance(node, MappingNode) or (node and node.value == ""):
            node = self.names.get(key, node)
        return _problem(self.path, node.start_mark if node else None, flaw.cause, flaw.advice)

    def refuse(self, flaws: Iterable[Flaw]) -> None:
        """Raise all of `flaws` at once, if there are any."""
        if problems := [self.problem(flaw) for flaw in flaws]:
            raise DefinitionError(problems)


def read_document(path: Path, shown_as: str) -> Document:
    return parse_document(read_text(path, shown_as), shown_as)


def read_text(path: Path, shown_as: str) -> str:
    try:
        with path.open("rb") as file:
            # Line ends stay as they are, so that saving an edit changes no other byte.
            text = file.read(MAX_BYTES + 1).decode()
    except OSError as error:
        raise UsageError(str(error.strerror), subject=shown_as) from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise DefinitionError([Problem.at(shown_as, line, 1, "this is not UTF-8 text", "Save it as UTF-8.")]) from error
    if len(text.encode()) > MAX_BYTES:
        raise DefinitionError(
            [_problem(shown_as, None, f"the file is larger than the limit of {MAX_BYTES >> 20} MiB.")]
        )
    return text


def parse_document(text: str, path: str) -> Document:
    yaml = YAML(typ="safe", pure=True)  # a new one each time: a %YAML directive sticks to the instance
    yaml.max_depth = MAX_DEPTH
    try:
        root = yaml.compose(text)
    except MaxDepthExceededError as error:
        raise DefinitionError([_problem(path, error.problem_mark, _TOO_DEEP)]) from error
    except MarkedYAMLError as error:
        cause = " ".join(filter(None, [error.context, error.problem]))
        hint = " Indent with spaces, not tabs." if "'\\t'" in cause else ""
        hint += " A colon has a no-break space after it; type a plain one." if ":\u00a0" in text else ""
        raise DefinitionError([_problem(path, error.problem_mark, f"not valid YAML: {cause}.", hint)]) from error
    except (YAMLError, AssertionError, ValueError) as error:
        line = text[: getattr(error, "position", 0)].count("\n") + 1
        cause = str(error).partition("\n")[0]
        raise DefinitionError([Problem.at(path, line, 1, f"not valid YAML: {cause}.")]) from error
    walk = _Walk(path)
    data = None if root is None else walk.value(root, ())
    if walk.problems:
        raise DefinitionError(walk.problems)
    return Document(path, text, data, walk.values, walk.names)


_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels."


def _problem(path: str, mark: Any, cause: str, advice: str = "") -> Problem:
    line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
    return Problem.at(path, line, column, cause, advice)


class _Walk:
    """Builds values from nodes. ruamel's own constructor reads 007 as 7 and raises on 2023-02-30."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.values: dict[Key, Node] = {}
        self.names: dict[Key, Node] = {}
        self.problems: list[Problem] = []
        self.visited = 0

    def stop(self, node: Node, message: str) -> NoReturn:
        raise DefinitionError([_problem(self.path, node.start_mark, message)])

    def visit(self, node: Node, depth: int) -> None:
        self.visited += 1
        if depth > MAX_DEPTH:
            self.stop(node, _TOO_DEEP)
        if self.visited > MAX_VALUES:
            self.stop(node, f"with its aliases expanded, the file passes the limit of {MAX_VALUES:,} values.")

    def value(self, node: Node, key: Key) -> Any:
        self.visit(node, len(key))
        self.values[key] = node
        if isinstance(node, SequenceNode):
            return tuple(self.value(each, (*key, at)) for at, each in enumerate(node.value))
        if not isinstance(node, MappingNode):
            return _scalar(node)
        found = {}
        for name, (name_node, value_node) in self.pairs(node, len(key)).items():
            self.names[*key, name] = name_node
            found[name] = self.value(value_node, (*key, name))
        return found

    def pairs(self, node: Node, depth: int) -> dict[str, tuple[Node, Node]]:
        """A mapping's entries, with those that `<<` merges in."""
        self.visit(node, depth)
        if not isinstance(node, MappingNode):
            self.stop(node, "only a mapping can be merged with <<.")
        found: dict[str, tuple[Node, Node]] = {}
        own = set()
        for name, value in node.value:
            self.visit(name, depth)
            if not isinstance(name.value, str):
                self.stop(name, "a key must be plain text.")
            if str(name.tag).endswith(":merge"):
                for other in value.value if isinstance(value, SequenceNode) else [value]:
                    found |= {k: v for k, v in self.pairs(other, depth + 1).items() if k not in found}
            elif name.value in own:
                self.problems.append(_problem(self.path, name.start_mark, f"{quoted(name.value)} is given twice."))
            else:
                own.add(name.value)
                found[name.value] = (name, value)
        return found


def _scalar(node: Node) -> Any:
    text, tag = node.value, str(node.tag).rpartition(":")[2]
    if tag == "null":
        return None
    if tag == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if tag == "int" and re.fullmatch(r"0|-?[1-9][0-9]{0,40}", text):
        return int(text)
    if tag == "float" and re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        number = Fraction(text)
        number.text = text
        return number
    return text

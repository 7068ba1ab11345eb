"""An options model as a list of fields, from which forms and the reference are made."""

import ast
import inspect
import textwrap
from contextlib import suppress
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import Struct
from pydantic import BaseModel


class FormField(Struct, frozen=True):
    key: str
    help: str
    # A list holds text. Anything more elaborate is typed as YAML.
    kind: Literal["text", "number", "flag", "choice", "list", "yaml"]
    required: bool
    default: Any
    choices: tuple[str, ...] = ()


def _bare(annotation: Any) -> Any:
    """Without `Annotated` and `| None`."""
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return _bare(next(each for each in get_args(annotation) if each is not NoneType))
    return annotation


@cache
def helps_of(model: type) -> dict[str, str]:
    """The docstring under each field. pydantic can read these, but would do so at every start, for 30 ms."""
    found = {
        name: text
        for base in reversed(model.__bases__)
        if base is not BaseModel
        for name, text in helps_of(base).items()
    }
    with suppress(OSError, TypeError):  # a class with no source has no help
        body = ast.parse(textwrap.dedent(inspect.getsource(model))).body[0].body  # type: ignore[attr-defined]
        for field, below in pairwise(body):
            if (
                isinstance(field, ast.AnnAssign)
                and isinstance(below, ast.Expr)
                and isinstance(below.value, ast.Constant)
            ):
                found[ast.unparse(field.target)] = " ".join(str(below.value.value).split())
    return found


def fields_of(model: type[BaseModel]) -> list[FormField]:
    """A kind's own fields first, then those that all kinds share."""
    bases = [base for base in model.__mro__ if base.__module__.endswith("definition.options") and base is not model]
    shared = [name for base in reversed(bases) for name in getattr(base, "model_fields", ())]
    inherited = set().union(*(getattr(base, "model_fields", ()) for base in model.__bases__ if base is not BaseModel))
    found = []
    for name, field in sorted(
        model.model_fields.items(),
        key=lambda each: (each[0] in shared, each[0] == "retry", each[0] in inherited and not each[1].is_required()),
    ):
        bare = _bare(field.annotation)
        origin = get_origin(bare) or bare
        kinds: dict[Any, Any] = {
            str: "text",
            int: "number",
            float: "number",
            bool: "flag",
            Literal: "choice",
            tuple: "list",
        }
        default = None if field.is_required() or field.default_factory else field.default
        default = default.model_dump() if isinstance(default, BaseModel) else default
        choices = get_args(bare) if origin is Literal else ()
        help = field.description or helps_of(model).get(name, "")
        found.append(
            FormField(field.alias or name, help, kinds.get(origin, "yaml"), field.is_required(), default, choices)
        )
    return found

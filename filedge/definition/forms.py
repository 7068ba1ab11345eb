"""An options model as a list of fields, from which forms and the reference are made."""

from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel


@dataclass(frozen=True)
class FormField:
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


def fields_of(model: type[BaseModel]) -> list[FormField]:
    """A kind's own fields first, then those that all kinds share."""
    shared = set().union(*(getattr(base, "model_fields", ()) for base in model.__mro__[1:] if base is not BaseModel))
    found = []
    for name, field in sorted(model.model_fields.items(), key=lambda each: each[0] in shared):
        bare = _bare(field.annotation)
        origin = get_origin(bare) or bare
        kinds: dict[Any, Any] = {str: "text", int: "number", bool: "flag", Literal: "choice", tuple: "list"}
        default = None if field.is_required() or field.default_factory else field.default
        choices = get_args(bare) if origin is Literal else ()
        help = " ".join((field.description or "").split())
        found.append(
            FormField(field.alias or name, help, kinds.get(origin, "yaml"), field.is_required(), default, choices)
        )
    return found

"""The base of every options model, and pydantic's errors in the user's words."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from filedge.definition.yaml.document import Flaw, Fraction, Key
from filedge.errors import quoted, suggestion


class Model(BaseModel):
    """Strict and frozen. An attribute's docstring is its help in forms and in the reference."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


def _as_text(value: Any) -> Any:
    if isinstance(value, Fraction):
        return value.text
    return str(value) if type(value) is int else value


def _as_list(value: Any) -> Any:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from error
    return text


def escaped(text: str) -> str:
    """As a regex for Python and RE2 alike."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)


def wildcard(pattern: str) -> str:
    """A regex for Python and RE2 alike. `*` is any text, and letter case and punctuation at the ends do not count."""
    parts = (escaped(part) for part in pattern.strip(" :").split("*"))
    return rf"(?is:^[\s*=-]*{'.*'.join(parts)}[\s*=:-]*$)"


AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
OneOrMany = BeforeValidator(_as_list)
MayBeEmpty = BeforeValidator(lambda value: {} if value is None else value)

Text = Annotated[str, BeforeValidator(_as_text)]
Name = Annotated[Text, AfterValidator(_filled)]
Regex = Annotated[Text, AfterValidator(_regex)]
Texts = Annotated[tuple[Text, ...], OneOrMany]
Names = Annotated[tuple[Name, ...], OneOrMany]

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "tuple_type": "a list",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
}


def build(model: type[M], data: Any, key: Key, flaws: list[Flaw]) -> M | None:
    """Validate `data`, adding to `flaws`.

    After an error it returns the model without the offending keys, if that is one, so that later checks can
    report their flaws in the same pass.
    """
    data = {} if data is None else data
    try:
        return model.model_validate(data)
    except ValidationError as error:
        details = error.errors()
    for detail in details:
        flaws.append(_flaw(model, detail, key))
        data = _without(data, detail["loc"])
    try:
        return model.model_validate(data)
    except ValidationError:
        return None


def _without(data: Any, key: Key) -> Any:
    if not key or not isinstance(data, dict) or key[0] not in data:
        return data
    if len(key) > 1 and isinstance(data[key[0]], dict):
        return {**data, key[0]: _without(data[key[0]], key[1:])}
    return {name: value for name, value in data.items() if name != key[0]}


def _flaw(model: type[BaseModel], detail: Any, parent: Key) -> Flaw:
    kind, value = detail["type"], detail["input"]
    key = (*parent, *(part for part in detail["loc"] if part != "[key]"))
    name = next((part for part in reversed(key) if isinstance(part, str)), "the file")
    if kind == "extra_forbidden":
        valid = _keys_at(model, detail["loc"][:-1])
        return Flaw(key, f"unknown key {quoted(name)}", advice=suggestion(name, valid), at_name=True)
    if kind == "missing":
        return Flaw(key, f"{quoted(name)} is missing.")
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", detail["ctx"]["expected"])
        return Flaw(key, f"{name} cannot be {quoted(value)}", advice=suggestion(value, choices))
    if kind in _EXPECTED:
        # The value is not repeated: it may be a secret that was pasted in the wrong place.
        hint = " Put it in quotes." if kind == "string_type" and isinstance(value, bool) else ""
        return Flaw(key, f"{name} must be {_EXPECTED[kind]}", advice=hint)
    said = re.sub(r"^(Value error,|Input|String|Tuple|Dictionary|Value) ", "", detail["msg"]).replace("should", "must")
    return Flaw(key, f"{name} {said.partition(' after validation')[0]}.", at_name="[key]" in detail["loc"])


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """The models that a field's annotation mentions, at any depth."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def _keys_at(model: type[BaseModel], key: Key) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    if not key:
        return list(fields)
    annotation = fields[str(key[0])].annotation
    in_collection = any(word in str(annotation) for word in ("dict[", "tuple["))
    return _keys_at(next(models_in(annotation)), key[2:] if in_collection else key[1:])


def is_uri(text: str) -> bool:
    return "://" in text and bool(re.match(r"[A-Za-z][A-Za-z0-9+]+://", text))


def uri_fault(text: str) -> str | None:
    if not re.fullmatch(r"(?i:s3|gs|az)://[A-Za-z0-9][A-Za-z0-9._-]*(/[^?\0]*)?", text):
        return "must be a path, or an s3://, gs:// or az:// URI with a bucket, and with no password or query"
    return None


def _local(text: str) -> str:
    if is_uri(text) or re.match("env:|secrets:", text):
        raise ValueError("must be a path on this machine, not a URL or a placeholder")
    return text


def _address(text: str) -> str:
    if is_uri(text) and (fault := uri_fault(text)):
        raise ValueError(fault)
    return text if is_uri(text) else _local(text)


LocalPath = Annotated[Name, AfterValidator(_local)]


Address = Annotated[Name, AfterValidator(_address)]  # a path, or a bucket's URI

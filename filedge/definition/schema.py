"""The JSON Schema of pipeline.yaml, for editors. The loader has the last word: it also checks names and the graph."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from filedge.definition.forms import helps_of
from filedge.definition.items import Item
from filedge.definition.load import Outline
from filedge.definition.options import Kinds


class _AsWritten(GenerateJsonSchema):
    def model_schema(self, schema: Any) -> dict[str, Any]:
        found, model = super().model_schema(schema), schema["cls"]
        for name, field in model.model_fields.items():
            found["properties"][field.alias or name]["description"] = helps_of(model).get(name, "")
        return found

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        """A validator that runs first takes a shorthand: one value for a list, a type for a column, nothing for {}."""
        shorthands = {"type": ["string", "number", "null", "array"]}
        inner = super().function_before_schema(schema)
        return inner if "enum" in inner or "const" in inner else {"anyOf": [inner, shorthands]}


def json_schema(kinds: Kinds) -> dict[str, Any]:
    sections: Mapping[str, Mapping[str, type[BaseModel]]] = {
        "steps": kinds.steps,
        "aspects": kinds.aspects,
        "exporters": kinds.exporters,
    }
    models: list[Any] = [
        Outline,
        Item,
        *kinds.sources.values(),
        *(model for each in sections.values() for model in each.values()),
    ]
    references, whole = models_json_schema([(model, "validation") for model in models], schema_generator=_AsWritten)

    def reference(model: type[BaseModel]) -> Any:
        return references[model, "validation"]

    schema = whole["$defs"].pop(reference(Outline)["$ref"].rpartition("/")[2])
    formats = [
        {"if": {"properties": {"format": {"const": name}}}, "then": reference(model)}
        for name, model in kinds.sources.items()
    ]
    parts: dict[str, Any] = {
        "source": {
            "type": "object",
            "required": ["format"],
            "properties": {"format": {"enum": list(kinds.sources)}},
            "allOf": formats,
        },
        "items": {"type": "object", "additionalProperties": reference(Item)},
    }
    for name, own in sections.items():
        patterns = {rf"^{kind}\.": {"anyOf": [reference(model), {"type": "null"}]} for kind, model in own.items()}
        parts[name] = {"type": ["object", "null"], "patternProperties": patterns, "additionalProperties": False}
    for name, part in parts.items():
        schema["properties"][name] = {**part, "description": helps_of(Outline)[name]}
    return {"$schema": _AsWritten.schema_dialect, **schema, "title": "Filedge pipeline.yaml", **whole}

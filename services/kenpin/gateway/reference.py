"""An OpenAPI description, arranged for reading."""

import json
import re
import shlex
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup, escape

Json = dict[str, Any]

_FIRST_TAGS = ("Jobs", "Batches", "Events", "Webhooks", "Counts")
_SAMPLE_ID = "641c9f0e2a7b35d80c4e91f6a2b7d053"
_SAMPLE_FORMATS = {"date-time": "2026-04-01T09:30:00Z", "date": "2026-04-01", "uri": "https://example.com/"}
_SAMPLES = {"string": "string", "integer": 1, "number": 1.0, "boolean": False, "null": None}
_LIMITS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


@dataclass(frozen=True)
class Entry:
    """A parameter or a field."""

    name: str
    schema: Json
    required: bool
    description: str
    place: str = ""


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    operation: Json


class Reference:
    def __init__(self, document: Json, base_url: str) -> None:
        self.document, self._base_url = document, base_url.removesuffix("/")
        self.schemas: Json = document["components"]["schemas"]
        self.sections: dict[str, list[Call]] = {tag: [] for tag in _FIRST_TAGS}
        for path, operations in [*sorted(document["paths"].items()), ("", document["webhooks"]["event"])]:
            for method, operation in operations.items():
                self.sections.setdefault(operation["tags"][0], []).append(Call(method.upper(), path, operation))

    def inputs(self, call: Call) -> list[Entry]:
        parameters = [
            Entry(each["name"], each["schema"], each.get("required", False), each.get("description", ""), each["in"])
            for each in call.operation.get("parameters", [])
        ]
        media_type, schema = self._body(call)
        place = "JSON" if media_type == "application/json" else "form"
        return parameters + (self.fields(schema, place) or ([Entry("", schema, True, "", place)] if schema else []))

    def fields(self, schema: Json, place: str = "") -> list[Entry]:
        schema = _resolved(schema, self.schemas)
        return [
            Entry(name, field, name in schema.get("required", ()), field.get("description", ""), place)
            for name, field in schema.get("properties", {}).items()
        ]

    def type_of(self, schema: Json) -> Markup:
        if reference := schema.get("$ref"):
            name = reference.rpartition("/")[2]
            if "enum" in self.schemas[name]:
                return self.type_of(self.schemas[name])
            return Markup('<a href="#type-{}">{}</a>').format(name, self.schemas[name].get("title", name))
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return Markup(" | ").join(map(self.type_of, choices))
        if "enum" in schema or "const" in schema:
            return escape(" | ".join(map(json.dumps, schema.get("enum") or [schema["const"]])))
        if schema.get("type") == "array":
            return Markup("[{}]").format(
                Markup(", ").join(map(self.type_of, schema.get("prefixItems") or [schema.get("items", {})]))
            )
        if isinstance(values := schema.get("additionalProperties"), dict):
            return Markup("{{string: {}}}").format(self.type_of(values))
        limits = [f"{sign} {schema[name]:g}" for name, sign in _LIMITS.items() if name in schema]
        return escape(
            " ".join(["file" if _is_file(schema) else str(schema.get("format", schema.get("type", "any"))), *limits])
        )

    def curl(self, call: Call) -> str:
        """A command with the required fields, and those that have an example."""
        words = ["curl" if call.method == "GET" else f"curl -X {call.method}"]
        words[0] += f" {shlex.quote(self._base_url + re.sub(r'{(.+?)}', lambda found: found[1].upper(), call.path))}"
        if call.operation.get("security"):
            words.append('-H "Authorization: Bearer $KEY"')
        media_type, schema = self._body(call)
        values: Json = {}
        for field in self.fields(schema):
            if _is_file(field.schema.get("items", field.schema)):
                words.append(f"-F {field.name}=@FILE")
            elif field.required or "examples" in field.schema:
                values[field.name] = example_of(field.schema, self.schemas, field.name)
        if media_type == "application/json":
            words.append(f"--json {shlex.quote(json.dumps(values, ensure_ascii=False))}")
        else:
            words += [f"-F {shlex.quote(f'{name}={value}')}" for name, value in values.items()]
        return " \\\n  ".join(words)

    @staticmethod
    def prose(text: str) -> Markup:
        return Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text))))

    @staticmethod
    def pretty(example: object) -> str:
        return json.dumps(example, indent=2, ensure_ascii=False)

    def _body(self, call: Call) -> tuple[str, Json]:
        for media_type, content in call.operation.get("requestBody", {}).get("content", {}).items():
            schema = content.get("schema", {})
            return media_type, schema.get("anyOf", [schema])[0]
        return "", {}


def example_of(schema: Json, schemas: Json, name: str = "", within: tuple[str, ...] = ()) -> Any:
    """A value for a schema, made of the examples of its fields."""
    if schema.get("examples"):
        return schema["examples"][0]
    if reference := schema.get("$ref"):
        return (
            None if reference in within else example_of(_resolved(schema, schemas), schemas, name, (*within, reference))
        )
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        is_bare_option = {"type": "null"} in choices and choices[0].get("type") not in (None, "number")
        return None if is_bare_option else example_of(choices[0], schemas, name, within)
    if "const" in schema or "enum" in schema:
        return (schema.get("enum") or [schema["const"]])[0]
    if schema.get("type") == "array":
        items = schema.get("prefixItems") or [schema.get("items", {})] * max(schema.get("minItems", 1), 1)
        return [example_of(item, schemas, name, within) for item in items]
    if schema.get("type", "object") == "object":
        if isinstance(values := schema.get("additionalProperties"), dict):
            key = _resolved(schema.get("propertyNames", {}), schemas).get("enum", ["orange"])[0]
            return {key: example_of(values, schemas, name, within)}
        return {key: example_of(field, schemas, key, within) for key, field in schema.get("properties", {}).items()}
    if schema["type"] == "string" and (name == "id" or name.endswith("_id")):
        return _SAMPLE_ID
    sample = _SAMPLE_FORMATS.get(schema.get("format", ""), _SAMPLES[schema["type"]])
    return schema.get("default", schema.get("minimum", sample))


def _resolved(schema: Json, schemas: Json) -> Json:
    found: Json = schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    return found


def _is_file(schema: Json) -> bool:
    return schema.get("format") == "binary" or "contentMediaType" in schema

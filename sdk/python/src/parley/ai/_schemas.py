"""Schemas, reduced to what the providers accept. sdk/testdata/model_schemas.json has examples."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ._exact import dumps

Schema = dict[str, Any]

# What Anthropic takes at the top of a tool's schema.
PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
COMBINATORS = ("anyOf", "oneOf", "allOf")
FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
# The keywords that a provider is given as they are, and those that the model is only told of.
KEPT = {"integer": BOUNDS, "number": BOUNDS, "array": ("minItems", "maxItems")}
TOLD = (
    "default",
    "format",
    "maxLength",
    "minLength",
    "not",
    "pattern",
    "prefixItems",
    "uniqueItems",
)


class Inexpressible(ValueError):
    """A provider cannot enforce the schema."""


def _node(schema: object) -> Schema:
    return schema if isinstance(schema, dict) else {}


def _listed(node: Schema, *keywords: str) -> list[Any]:
    values = [node[keyword] for keyword in keywords if keyword in node]
    return [each for value in values for each in (value if isinstance(value, list) else [value])]


def _constants(node: Schema) -> list[Any]:
    return _listed(node, "enum") + ([node["const"]] if "const" in node else [])


def _is_plain_object(node: Schema) -> bool:
    return node.get("type") == "object" and not node.keys() & {*COMBINATORS, "not", "enum"}


def for_answer(schema: object) -> tuple[Schema, bool]:
    """Returns a schema of a plain object, and whether that wraps the given one as `answer`."""
    if _is_plain_object(_node(schema)):
        return _portable(schema, ""), False
    return _wrap(schema, "answer"), True


def for_tool(schema: object) -> tuple[Schema, bool]:
    """Is for_answer for a tool's arguments, where the property is `input`."""
    top = _node(schema)
    if _is_plain_object(top) and all(map(PROPERTY_NAME.fullmatch, top.get("properties", ()))):
        return _portable(top, ""), False
    return _wrap(schema, "input"), True


def _wrap(schema: object, name: str) -> Schema:
    inner = _portable(schema, f"/properties/{name}")
    definitions: Schema = {k: inner.pop(k) for k in ("$defs", "definitions") if k in inner}
    closed = {"required": [name], "additionalProperties": False}
    return {"type": "object", "properties": {name: inner}, **closed, **definitions}


def _portable(schema: object, root: str) -> Schema:
    """Writes each schema as an object, gives each array its items, and moves references."""
    if schema is False:
        return {"not": {}}
    out = {k: v for k, v in _node(schema).items() if k not in ("$schema", "$id")}
    for keyword, value in out.items():
        if keyword == "$ref" and (value == "#" or value.startswith("#/properties/")):
            out[keyword] = f"#{root}{value[1:]}"
        elif keyword in ("properties", "patternProperties", "$defs", "definitions"):
            out[keyword] = {name: _portable(each, root) for name, each in value.items()}
        elif keyword in ("items", "prefixItems", *COMBINATORS, "not", "additionalProperties"):
            if isinstance(value, list):
                out[keyword] = [_portable(each, root) for each in value]
            elif value is not False:
                out[keyword] = _portable(value, root)
    if "array" in _listed(out, "type"):
        out.setdefault("items", {})
    return out


def for_openai(whole: Schema) -> Schema:
    """Reduces a schema from for_answer or for_tool. The result allows more than the whole does."""
    return _Reducer(whole, all_required=True, recursive=True).reduced()


def for_anthropic(whole: Schema) -> Schema:
    """Is for_openai for Anthropic, whose library reduces a schema further."""
    return _Reducer(whole, all_required=False, recursive=False).reduced()


@dataclass
class _Reducer:
    root: Schema
    # An optional property must be required, and null instead.
    all_required: bool
    recursive: bool
    # Those that are referred to. One that is still being reduced is None.
    definitions: dict[str, Schema | None] = field(default_factory=dict)

    def reduced(self) -> Schema:
        top = self._reduce(self.root, "#")
        return top | {"$defs": self.definitions} if self.definitions else top

    def _reduce(self, schema: object, path: str) -> Schema:
        node = _node(schema)
        variants, description = self._variants(node, path), _describe(node)
        # A reference can have nothing beside it.
        alone = len(variants) == 1 and not (description and "$ref" in variants[0])
        reduced = variants[0] if alone else {"anyOf": variants}
        return reduced | {"description": description} if description else reduced

    def _variants(self, node: Schema, path: str) -> list[Schema]:
        if "$ref" in node:
            self._follow(node["$ref"], path)
            return [{"$ref": node["$ref"]}]
        if options := _listed(node, *COMBINATORS):
            if "properties" in node or (len(options) > 1 and "allOf" in node):
                raise Inexpressible(f"{path} must fit several schemas at once")
            return [self._reduce(option, path) for option in options]
        if values := _constants(node):
            return _enums(values, path)
        if "type" not in node:
            raise Inexpressible(f"{path} can be any value; give it a type")
        return [self._of_type(node, name, path) for name in _listed(node, "type")]

    def _follow(self, reference: str, path: str) -> None:
        name = reference.removeprefix("#/$defs/")
        if reference == "#" or self.definitions.get(name, {}) is None:
            if not self.recursive:
                raise Inexpressible(f"{path} is recursive")
        elif name not in self.root.get("$defs", {}):
            raise Inexpressible(f"{path} refers to {reference}, which is not in $defs")
        elif name not in self.definitions:
            self.definitions[name] = None
            self.definitions[name] = self._reduce(self.root["$defs"][name], reference)

    def _of_type(self, node: Schema, name: str, path: str) -> Schema:
        if name == "object":
            return self._object(node, path)
        reduced = {"type": name} | {k: node[k] for k in KEPT.get(name, ()) if k in node}
        if name == "string" and node.get("format") in FORMATS:
            reduced["format"] = node["format"]
        if name == "array":
            items = node["items"]
            if leading := _listed(node, "prefixItems"):
                items = {"anyOf": [*leading, items] if _node(items) else leading}
            reduced["items"] = self._reduce(items, f"{path}/items")
        return reduced

    def _object(self, node: Schema, path: str) -> Schema:
        declared = node.get("properties", {})
        is_open = node.get("additionalProperties", "properties" not in node) is not False
        if (not declared and is_open) or "patternProperties" in node:
            raise Inexpressible(f"{path} is a map; use a list of objects with a key and a value")
        properties, required = {}, []
        for name, schema in declared.items():
            properties[name] = self._reduce(schema, f"{path}/{name}")
            is_required = name in _listed(node, "required")
            if is_required or self.all_required:
                required.append(name)
            if not is_required and self.all_required and not _allows_null(self.root, [schema]):
                properties[name] = {"anyOf": [properties[name], {"type": "null"}]}
        closed = {"required": required, "additionalProperties": False}
        return {"type": "object", "properties": properties, **closed}


def _enums(values: list[Any], path: str) -> list[Schema]:
    """Returns one for each type among the values."""
    if any(isinstance(value, dict | list) for value in values):
        raise Inexpressible(f"{path} has an object or an array as a constant")
    names = {str: "string", bool: "boolean", type(None): "null"}
    by_type: dict[str, list[Any]] = {}
    for value in values:
        by_type.setdefault(names.get(type(value), "number"), []).append(value)
    return [{"type": t} | ({} if t == "null" else {"enum": by_type[t]}) for t in sorted(by_type)]


def _describe(node: Schema) -> str:
    told = [
        k for k in TOLD if node.get(k) is not None and (k != "format" or node[k] not in FORMATS)
    ]
    notes = ", ".join(f"{keyword}: {dumps(node[keyword])}" for keyword in told)
    description: str = node.get("description", "")
    return f"{description} ({notes})".strip() if notes else description


def drop_nulls(whole: Schema, value: object) -> None:
    """Removes each null that a strict provider has a model write for what it leaves out."""
    _drop_nulls(whole, [whole], value)


def _drop_nulls(root: Schema, schemas: list[Any], value: object) -> None:
    shapes = list(_shapes(root, schemas, set()))
    if isinstance(value, list) and shapes:
        below = [each for shape in shapes for each in _listed(shape, "items", "prefixItems")]
        for item in value:
            _drop_nulls(root, below, item)
    elif isinstance(value, dict) and shapes:
        for name, member in list(value.items()):
            owners = [shape for shape in shapes if name in shape.get("properties", ())]
            below = [owner["properties"][name] for owner in owners]
            optional = any(name not in _listed(owner, "required") for owner in owners)
            if member is None and optional and not _allows_null(root, below):
                del value[name]
            _drop_nulls(root, below, member)


def _allows_null(root: Schema, schemas: list[Any]) -> bool:
    def allows(shape: Schema) -> bool:
        if values := _constants(shape):
            return None in values
        return "null" in _listed(shape, "type") or not shape.keys() & {"type", "$ref", *COMBINATORS}

    return any(map(allows, _shapes(root, schemas, set())))


def _shapes(root: Schema, schemas: list[Any], followed: set[str]) -> Iterator[Schema]:
    """Yields the schemas, with those that they refer to or choose among."""
    for node in map(_node, schemas):
        options = _listed(node, *COMBINATORS)
        if "$ref" in node and node["$ref"] not in followed:
            followed.add(node["$ref"])
            target = root
            for segment in node["$ref"].split("/")[1:]:
                target = _node(target.get(segment))
            options.append(target)
        yield node
        yield from _shapes(root, options, followed)

"""Writes the Python SDK's types and routes from openapi.json. --check fails if they are stale."""

import json
import keyword
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
PACKAGE = HERE.parent / "sdk/python/src/parley"
NOTICE = "# Generated from openapi.json by `make schemas`. Do not edit.\n"
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}

Schema = dict[str, Any]

TYPES_HEAD = '''"""The bodies and answers of the REST API. At run time each is a plain dict."""

from typing import Any, Literal, NotRequired, TypedDict
'''

ROUTES_HEAD = '''"""A typed method for each route that takes and gives JSON."""

from typing import Literal, cast

from . import api
from ._requester import Requester, segment


class Routes(Requester):
    """`key` is a write's idempotency key. A refusal raises Problem."""
'''


def annotation(schema: Schema, module: str = "") -> str:
    if "$ref" in schema:
        return module + str(schema["$ref"].rpartition("/")[2])
    if "enum" in schema:
        return f"Literal[{', '.join(map(json.dumps, schema['enum']))}]"
    match schema.get("type"):
        case None:
            return "Any"
        case "array":
            return f"list[{annotation(schema['items'], module)}]"
        case "object":
            members = schema.get("additionalProperties")
            return f"dict[str, {annotation(members if isinstance(members, dict) else {}, module)}]"
        case list(kinds):
            return " | ".join(SCALARS[kind] for kind in kinds)
        case kind:
            return SCALARS[kind]


def typed_dict(name: str, schema: Schema) -> Iterator[str]:
    # This form allows members such as `try`, and quoting lets a type name one that comes later.
    yield f'\n{name} = TypedDict("{name}", {{'
    for member, described in schema.get("properties", {}).items():
        kind = annotation(described)
        kind = repr(kind) if "$ref" in json.dumps(described) else kind
        if description := described.get("description"):
            yield f"    # {description}"
        is_required = member in schema.get("required", ())
        yield f'    "{member}": {kind if is_required else f"NotRequired[{kind}]"},'
    yield "})"


def json_schema(content: Schema) -> Schema | None:
    """Returns the named schema of a body or an answer, if it has one."""
    schema: Schema = content.get("content", {}).get("application/json", {}).get("schema", {})
    return schema if "$ref" in schema else None


def method(verb: str, path: str, operation: Schema) -> Iterator[str]:
    responses = operation["responses"]
    answer = json_schema(responses.get("200") or responses.get("201") or {})
    body = json_schema(operation.get("requestBody", {}))
    if not answer or "requestBody" in operation and not body:
        return
    # Some routes have a wildcard called key.
    path = path.replace("{key}", "{name}")
    positional = [f"{name}: str" for name in re.findall(r"{(\w+)}", path)]
    if body:
        positional.append(f"body: {annotation(body, 'api.')}")
    named, query = [] if verb == "get" else ['key: str = ""'], []
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "query":
            name, kind = parameter["name"], annotation(parameter["schema"])
            local = name + "_" if keyword.iskeyword(name) else name
            named.append(
                f"{local}: {kind}" + ("" if parameter.get("required") else " | None = None")
            )
            query.append(f'"{name}": {local}')
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", operation["operationId"]).lower()
    parameters = ", ".join(["self", *positional, *(["*", *named] if named else [])])
    url = ("f" if "{" in path else "") + json.dumps(re.sub(r"{(\w+)}", r"{segment(\1)}", path))
    arguments = [f'"{verb.upper()}"', url, "body" if body else "None"]
    arguments += ['""' if verb == "get" else "key", "{" + ", ".join(query) + "}"]
    returns = annotation(answer, "api.")
    yield f"\n    async def {name}({parameters}) -> {returns}:"
    yield f'        """{operation["summary"]}."""'
    yield f"        return cast({returns}, await self._request({', '.join(arguments)}))"


def generate(document: Schema) -> dict[str, str]:
    types = [NOTICE + TYPES_HEAD.rstrip()]
    for name, schema in document["components"]["schemas"].items():
        types += typed_dict(name, schema)
    routes = [NOTICE + ROUTES_HEAD.rstrip()]
    for path, operations in document["paths"].items():
        for verb, operation in operations.items():
            routes += method(verb, path, operation)
    return {"api.py": "\n".join(types) + "\n", "_routes.py": "\n".join(routes) + "\n"}


def main() -> None:
    for name, text in generate(json.loads((HERE / "openapi.json").read_bytes())).items():
        if "--check" not in sys.argv:
            (PACKAGE / name).write_text(text, encoding="utf-8")
        elif (PACKAGE / name).read_text(encoding="utf-8") != text:
            sys.exit(f"{name} is stale; run make schemas")


if __name__ == "__main__":
    main()

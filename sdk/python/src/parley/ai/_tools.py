"""Tools, and what a model is told of their uses."""

import hashlib
import inspect
import json
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .._canon import plain
from .._client import Problem
from .._errors import Failure, NotAllowed
from .._functions import Signature, invoke
from .._numbers import parse_float
from .._run import current
from ._exact import dumps, loads
from ._schemas import drop_nulls, for_tool

# OpenAI's limit, and more than a model chooses well among.
MAX_TOOLS = 128
# Keeps one result from filling the model's context.
MAX_RESULT = 100_000
MAX_NAME = 64
# With these codes Parley says no to what a model has asked for, and nothing has happened.
REFUSALS = (
    *("invalid_input", "malformed_json", "policy_denied", "forbidden", "consent_exceeded"),
    *("approval_expired", "once_taken", "unknown_agent", "unknown_function", "not_found"),
)


def is_refusal(problem: Problem) -> bool:
    """Counts an invalid field if the model chose it, as with an amount that a budget refuses."""
    if problem.code == "invalid_field":
        return problem.field.startswith("parameters") or problem.field == "resource"
    return problem.code in REFUSALS


class ToolError(Failure):
    """Raise it in a tool that has done nothing, to tell the model why. The model then goes on."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="tool_error", acted=False)


class Tool:
    def __init__(
        self, name: str, description: str, schema: object, run: Callable[[Any], Awaitable[object]]
    ) -> None:
        """Changes a name that the providers would refuse. `run` returns JSON's types."""
        safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        if safe != name or len(name) > MAX_NAME:
            name = f"{safe[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        self.name, self.description, self.run = name, description, run
        self.schema, self.wrapped = for_tool(schema)

    def read(self, arguments: str) -> Any:
        """Returns what the tool takes."""
        try:
            given = loads(arguments.strip() or "{}")
        except ValueError:
            given = None
        if not isinstance(given, dict):
            raise ToolError("the arguments are not a JSON object")
        drop_nulls(self.schema, given)
        if self.wrapped and "input" not in given:
            raise ToolError("the argument input is missing")
        return given["input"] if self.wrapped else given


@dataclass(frozen=True)
class Tools:
    """One or more tools for a model, from `tool`, `mesh` or `gateway`."""

    find: Callable[[], Awaitable[list[Tool]]]


def tool(function: Callable[..., Any], *, name: str = "", description: str = "") -> Tools:
    """Makes a tool of a function, under another name or description than its own."""
    signature = Signature(function)

    async def run(given: object) -> object:
        try:
            arguments = signature.arguments(json.loads(dumps(given), parse_float=parse_float))
        except ValueError as error:
            raise ToolError(f"the arguments do not fit the schema: {error}") from error
        return plain(await invoke(function, **arguments))

    async def find() -> list[Tool]:
        about, schema = inspect.getdoc(function) or "", signature.model.model_json_schema()
        return [Tool(name or function.__name__, description or about, schema, run)]

    return Tools(find)


async def gather(sources: Iterable[Tools | Callable[..., Any]]) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for source in sources:
        for found in await (source if isinstance(source, Tools) else tool(source)).find():
            if tools.setdefault(found.name, found) is not found:
                raise ValueError(f"there are two tools named {found.name}")
    if len(tools) > MAX_TOOLS:
        raise ValueError(f"a model can have at most {MAX_TOOLS} tools; name those that it needs")
    return tools


async def use(tools: dict[str, Tool], call: dict[str, str]) -> dict[str, Any]:
    """Raises only where the conversation cannot go on."""
    try:
        if not (chosen := tools.get(call["name"])):
            raise ToolError(f"there is no tool {call['name']}")
        result = await chosen.run(chosen.read(call["arguments"]))
    except (Failure, NotAllowed) as error:
        if not _is_for_model(error):
            raise
        return {"id": call["id"], "text": _shortened(str(error) or "it failed"), "is_error": True}
    text = result if isinstance(result, str) else dumps(result)
    return {"id": call["id"], "text": _shortened(text)}


def _is_for_model(error: Failure | NotAllowed) -> bool:
    """Whether an error is a refusal.

    After any other the tool may have acted, and a model that asked again in other words would
    have it act twice.
    """
    if (run := current.get(None)) and run.stopped:
        return False
    if isinstance(error, Failure):
        declined = (error.acted is False or error.did_nothing) and not error.retryable
        return declined or error.code in ("tool_error", "invalid_input", "NotAllowed")
    return not isinstance(error.__cause__, Problem) or is_refusal(error.__cause__)


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_RESULT else f"{text[:MAX_RESULT]}\n[The rest is left out.]"

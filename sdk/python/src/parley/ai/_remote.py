"""The mesh's functions and the gateway's tools, as tools of a model."""

import contextlib
import hashlib
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

from .._canon import canonical
from .._client import Problem
from .._deeds import tool_call
from .._errors import Failure
from .._repeats import unless_repeated
from .._run import Run, target_of, this_run
from ..api import CallState
from ._exact import dumps
from ._exchange import post_until_decided, repeatable_step
from ._tools import Tool, ToolError, Tools, is_refusal

Declaration = dict[str, Any]


def mesh(target: str) -> Tools:
    """Offers the functions of an agent, or one agent.function. Each use is a child call."""

    async def declared(run: Run, agent: str) -> Any:
        found = await run.api.request("GET", f"/v1/agents/{quote(agent, safe='')}")
        return found.get("functions") or []

    return _listed("mesh", target, declared, _call)


def gateway(target: str) -> Tools:
    """Offers the pinned tools of an MCP server behind the gateway, or one server.tool."""

    async def declared(run: Run, server: str) -> Any:
        return [t async for t in run.api.items("/v1/gateway/tools") if t["server"] == server]

    return _listed("gateway", target, declared, _use_gateway)


def _listed(
    where: str,
    target: str,
    declared: Callable[[Run, str], Awaitable[list[Declaration]]],
    use: Callable[[str, Declaration, Any], Awaitable[object]],
) -> Tools:
    owner, _, only = target.partition(".")

    async def read() -> object:
        if chosen := [d for d in await declared(this_run(), owner) if only in ("", d["name"])]:
            return chosen
        raise Failure(f"there are no tools for this agent in the {where} {target}")

    def as_tool(d: Declaration) -> Tool:
        name = f"{owner}__{d['name']}"
        return Tool(name, d.get("description", ""), d.get("input_schema"), partial(use, owner, d))

    async def find() -> list[Tool]:
        # The list is recorded, so that a rerun still has a tool that is no longer offered.
        return list(map(as_tool, await repeatable_step(f"tools:{where} {target}", read)))

    return Tools(find)


@contextlib.contextmanager
def _refusals_as_tool_errors() -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        if is_refusal(problem):
            raise ToolError(str(problem)) from problem
        raise


async def _call(agent: str, function: Declaration, given: Any) -> object:
    run, target = this_run(), f"{agent}.{function['name']}"
    request = {"target": target, "input": given, "parent": run.info.call_id}

    async def start() -> CallState:
        # A handler has no journal, so its key is all that tells a repeat.
        key = "" if run.info.call_id else run.key("call", request)
        with _refusals_as_tool_errors():
            call: CallState = await post_until_decided(run, "/v1/calls", request, key=key)
        return call

    run.make_room()
    call = await unless_repeated(run, target, _hash(target, given), start, run.api.outcome)
    if call["status"] != "succeeded":
        raise Failure(f"{target}: {call['error']['message']}", code=call["error"].get("code", ""))
    return call["result"]


async def _use_gateway(server: str, declared: Declaration, given: Any) -> object:
    run, call, name = this_run(), tool_call.get(), f"{server}.{declared['name']}"
    body = {"server": server, "tool": declared["name"], "arguments": given}
    body |= {"call_id": run.info.call_id} if run.info.call_id else {"causation_id": run.event.id}
    if call and declared["mutates_state"]:
        asked = _hash(name, given)
        fresh = partial(run.next_once, target_of(server, declared["name"]))
        in_call = run.info.call_id
        body["once"] = call.once_in_call(asked) if in_call else call.once_outside_call(asked, fresh)
    with _refusals_as_tool_errors():
        outcome = await post_until_decided(
            run, "/v1/gateway/calls", body, lambda answer: answer["status"] != "pending"
        )
    if outcome["status"] != "succeeded":
        raise ToolError(f"{outcome['status']}: {outcome.get('detail', '')}".removesuffix(": "))
    if call and "action_id" in outcome:
        call.note_action(name, outcome["action_id"], succeeded=True)
    # A person who resolves an action need not give what the tool would have.
    result = outcome.get("result")
    known = result if isinstance(result, dict) else {}
    text = "\n".join(map(_text, known.get("content") or ()))
    if known.get("isError"):
        raise ToolError(text)
    return text or dumps(result)


def _hash(name: str, given: Any) -> str:
    try:
        return hashlib.sha256(canonical(dumps([name, given]))).hexdigest()
    except ValueError as error:
        raise ToolError(f"the arguments cannot be sent: {error}") from error


def _text(part: dict[str, Any]) -> str:
    return str(part.get("text") or part.get("resource", {}).get("text") or f"[{part['type']}]")

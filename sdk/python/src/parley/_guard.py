"""Tools that ask before they run."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from ._canon import action_hash, encode
from ._client import Client, Problem, Unreachable
from ._functions import F, Signature, in_thread
from ._run import Run, current, inside

T = TypeVar("T")
_SPENT = "an earlier run began it, and may or may not have finished"


class NotAllowed(PermissionError):
    """A protected tool did not run."""


@dataclass
class _Tool:
    name: str
    action: str
    signature: Signature
    resource: Callable[..., str] | None
    read_only: bool
    # Set too once Parley has shown the tool to need more care than it claims.
    strict: bool

    def describe(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {
            "tool": self.name,
            "action": self.action,
            "resource": self.resource(**arguments) if self.resource else None,
            "mutates_state": not self.read_only,
            "parameters": arguments,
        }


class _Use:
    """One use of a tool. It has a client of its own, since it may run on another event loop."""

    def __init__(self, tool: _Tool, client: Client | None, arguments: dict[str, Any]) -> None:
        self.tool, self.arguments, self.action = tool, arguments, tool.describe(arguments)
        self.run: Run | None = current.get(None)
        shared = self.run.api if self.run else client or Client()
        self.api = Client(shared.url, shared.token, patience=shared.patience)
        self.key = self.run.key(f"{tool.name}.{tool.action}", self.action) if self.run else ""
        self.call_id = self.run.info.call_id if self.run else ""
        # Reading again does no harm, and what was read need not be on the record.
        self.steps = self.run if self.call_id and not tool.read_only else None

    def refusal(self, why: object) -> NotAllowed:
        return NotAllowed(f"{self.tool.name}.{self.tool.action} is not allowed: {why}")

    async def before(self) -> dict[str, Any] | None:
        """Returns the step of an earlier run, or else settles the arguments that may run."""
        async with self.api:
            try:
                if self.steps and (step := await self.steps.recall(self.api, self.key)):
                    return step
                permitted = await self._permit()
            except (Problem, ValueError) as error:
                raise self.refusal(error) from error
        self._hold_to(permitted)
        return None

    def _hold_to(self, permitted: str) -> None:
        """Hashes anew, since an argument may have been changed during any wait."""
        if action_hash(self.tool.describe(self.arguments)) != permitted:
            raise self.refusal("what would run is not exactly what was permitted")

    async def after(self, result: object) -> None:
        if self.steps:
            async with self.api:
                await self.steps.record(self.api, self.key, result)

    def recalled(self, step: dict[str, Any]) -> Any:
        return self.tool.signature.result.validate_json(encode(step["result"]))

    async def _permit(self, again: int = 0) -> str:
        """Returns the hash of the action that may run."""
        asked, expected = self.action | {"call_id": self.call_id}, action_hash(self.action)
        key = f"{self.key}:{again}" if again else self.key
        try:
            decision = await self.api.request("POST", "/v1/authorize", asked, key=key)
        except Unreachable:
            # An earlier attempt may have been told no.
            rerun = self.run and self.run.info.attempt > 1
            if self.tool.read_only and not self.tool.strict and not rerun:
                return expected
            raise
        if decision["decision"] != "allow" or decision["risk"] in ("high", "critical"):
            self.tool.strict = True
        if decision["action_hash"] != expected:
            raise self.refusal("the decision is for another action")
        if decision["decision"] == "require_approval":
            if approved := await self._consume(f"/v1/approvals/{decision['approval']['id']}"):
                return approved
            if self.run and self.tool.read_only:
                return await self._permit(again + 1)
            raise self.refusal(_SPENT)
        if decision["decision"] != "allow":
            raise self.refusal(decision["reason"])
        if self.run and not self.tool.read_only and not await self.run.begin(self.api, key):
            raise self.refusal(_SPENT)
        return expected

    async def _consume(self, path: str) -> str | None:
        """Waits for a yes and returns its hash, or None if an earlier run has spent it."""
        if self.run:
            self.run.make_room()
        approval = await self.api.wait(path, lambda a: a["status"] != "pending")
        if approval["status"] == "consumed":
            return None
        if approval["status"] != "approved":
            why = f"its approval is {approval['status']}: {approval.get('comment', '')}"
            raise self.refusal(why.removesuffix(": "))
        if "original_action" in approval:
            self.arguments = self.tool.signature.arguments(approval["action"]["parameters"])
        approved: str = approval["action_hash"]
        self._hold_to(approved)
        await self.api.request("POST", f"{path}/consume", {"action_hash": approved})
        return approved


def _block(work: Coroutine[Any, Any, T]) -> T:
    """Runs on a thread of its own, since the caller's may have an event loop running."""
    return in_thread(lambda: asyncio.run(work)).result()


def protect_tool(
    tool: str,
    action: str = "",
    *,
    resource: Callable[..., str] | None = None,
    read_only: bool = False,
    high_risk: bool = False,
    client: Client | None = None,
) -> Callable[[F], F]:
    """Puts a function, async or not, behind the guard. It raises NotAllowed if it may not run.

    `resource` gets the function's arguments by name. `client` has an agent's token, for use
    outside an agent. Only what is `read_only` and not `high_risk` runs while Parley is away.
    """

    def decorate(function: F) -> F:
        name, signature = action or function.__name__, inspect.signature(function)
        known = _Tool(tool, name, Signature(function), resource, read_only, high_risk)

        def begin(*arguments: object, **named: object) -> _Use:
            bound = signature.bind(*arguments, **named)
            bound.apply_defaults()
            return _Use(known, client, dict(bound.arguments))

        async def awaiting(*arguments: object, **named: object) -> Any:
            use = begin(*arguments, **named)
            if step := await use.before():
                return use.recalled(step)
            with inside(use.key):
                result = await function(**use.arguments)
            await use.after(result)
            return result

        def blocking(*arguments: object, **named: object) -> Any:
            use = begin(*arguments, **named)
            if step := _block(use.before()):
                return use.recalled(step)
            with inside(use.key):
                result = function(**use.arguments)
            _block(use.after(result))
            return result

        wrapper = awaiting if inspect.iscoroutinefunction(function) else blocking
        return cast(F, functools.wraps(function)(wrapper))

    return decorate

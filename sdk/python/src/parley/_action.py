"""One use of a protected tool, from asking for it to saying how it ended."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, cast
from uuid import uuid4

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from ._branch import inside
from ._canon import action_hash, encode, has_iterator
from ._client import LONG_POLL, Client, Problem, Unreachable, is_unfit
from ._deeds import tool_call, working_for
from ._errors import Failure, NotAllowed, preserve, revive
from ._functions import Signature
from ._numbers import validate
from ._run import MAX_RECORDED_BYTES, current, target_of, underway
from ._threads import abandonment
from ._tickets import Ticket, Tickets
from .api import Authorization, Leave

log = logging.getLogger("parley")

MAX_GIVEN_UP = 100
# These refusals mean that the action's turn has not come.
NOT_YET = ("held", "in_doubt", "already_begun", "not_approved")
UNDECIDED = ("waiting", "begun", "in_doubt")

_key: ContextVar[str] = ContextVar("parley_idempotency_key")


def idempotency_key() -> str:
    """Returns the key for the running tool to give to its provider. It is the same on each try."""
    if key := _key.get(""):
        return key
    raise RuntimeError("this works only inside a protected tool that is not read-only")


@dataclass
class Tool:
    name: str
    action: str
    signature: Signature
    resource: Callable[..., str] | None
    once: Callable[..., str] | None
    idempotent: bool
    read_only: bool
    # Set too once Parley has shown the tool to need more care than it claims.
    strict: bool
    # For its uses outside an agent.
    tickets: Tickets = field(default_factory=Tickets)

    def describe(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {
            "tool": self.name,
            "action": self.action,
            "resource": self.resource(**arguments) if self.resource else None,
            "mutates_state": not self.read_only,
            "parameters": arguments,
        }


class Use:
    """One use of a tool. It has a client of its own, since it may run on another event loop."""

    def __init__(self, tool: Tool, client: Client | None, arguments: dict[str, Any]) -> None:
        self.tool, self.arguments, self.run = tool, arguments, current.get(None)
        shared = self.run.api if self.run else client or Client()
        self.api = shared.for_any_loop()
        self.tickets = self.run.tickets if self.run else tool.tickets
        self.abandoned = abandonment()
        self.tool_call = tool_call.get()
        self.asked = tool.describe(arguments) | {"idempotent": tool.idempotent}
        self.hash = self.slot = ""
        self.ticket = Ticket("")
        # Whether it took its once from a use that may have acted.
        self.retries = False
        self.decision = cast(Authorization, {})
        # The answer to the begin, if there was one.
        self.leave = cast(Leave, {})

    def refusal(self, why: object) -> NotAllowed:
        return NotAllowed(f"{self.tool.name}.{self.tool.action} is not allowed: {why}")

    def _identify(self) -> None:
        """Settles what tells this use from others."""
        run, tool, once = self.run, self.tool, ""
        if has_iterator(self.arguments):
            raise self.refusal("asking would use up an iterator among its arguments; give a list")
        self.hash = action_hash(self.asked)
        if tool.once and not (once := str(tool.once(**self.arguments))):
            raise self.refusal("its once is empty")
        if not run and underway and not (once or tool.read_only):
            raise self.refusal(
                "this thread does not know which call it works for, so a rerun would act again; "
                "start it with asyncio.to_thread, or give the tool a once"
            )
        call_id = run.info.call_id if run else ""
        asker = None if tool.read_only else self.tool_call
        if asker and call_id and not once:
            once = asker.once_in_call(self.hash)
        # A handler has no journal to hold a retry in other words, so that gets the same once.
        by_resource = run and not call_id and not once and self.asked["resource"]
        self.slot = self._target() if by_resource else self.hash + once
        self.ticket = self.tickets.take(self.slot, self.hash)
        self.retries = bool(self.ticket.once)
        if not (once or call_id):
            once = asker.once_outside_call(self.hash, self._own_once) if asker else self._own_once()
            self.ticket.once = once
        if once:
            self.asked["once"] = once
        if run:
            self.asked |= (
                run.place | {"call_id": call_id} if call_id else {"causation_id": run.event.id}
            )

    def _target(self) -> str:
        return target_of(self.tool.name, self.tool.action, self.asked["resource"] or "")

    def _own_once(self) -> str:
        return self.ticket.once or self._default_once()

    def _default_once(self) -> str:
        return self.run.next_once(self._target()) if self.run else str(uuid4())

    def hand_on(self, ticket: Ticket) -> None:
        """Leaves a ticket to the use that tries again. Only the first is left."""
        slot, self.slot = self.slot, ""
        if slot:
            self.tickets.leave(slot, ticket)

    async def before(self) -> bool:
        """Settles the arguments that may run, or returns False if the action has succeeded."""
        try:
            self._identify()
            # This thread may be about to use the answer to its begin, so no other must get that.
            self.abandoned.add_done_callback(
                lambda _: self.hand_on(replace(self.ticket, begin_key=""))
            )
            if self.run:
                self.run.journal.go_on()
            async with self.api:
                runs = await self._permit()
        except BaseException as error:
            if self.retries or isinstance(error, asyncio.CancelledError | Unreachable):
                self.hand_on(self.ticket)
            if isinstance(error, Problem | ValueError):
                raise self.refusal(error) from error
            raise
        if "raised" in self.decision:
            raise self._noted(revive(self.decision["raised"]))
        self._settle()
        if self.tool_call and self.decision:
            self.tool_call.note_decision(f"{self.tool.name}.{self.tool.action}", self.decision)
        if self.leave:
            self.abandoned.add_done_callback(lambda _: self.give_up())
        return runs

    def give_up(self) -> None:
        """Notes that the run goes on without the action's result, and may do the deed again."""
        if self.run and self.asked["resource"]:
            self.run.given_up[self.decision["action_id"]] = self.asked["resource"]

    def _settle(self) -> None:
        if self.run:
            self.run.given_up.pop(self.decision.get("action_id", ""), None)

    def _given_up(self) -> list[str]:
        known = self.run.given_up.copy() if self.run else {}
        same = [action for action, resource in known.items() if resource == self.asked["resource"]]
        return same[-MAX_GIVEN_UP:]

    async def _permit(self) -> bool:
        patient = False
        while True:
            try:
                # A begin of its own is nothing to wait for.
                waits = patient and not self.ticket.begin_key
                self.decision = await self._post(
                    "/v1/authorize", self.asked, self.ticket.key, patient=waits
                )
                if (runs := await self._follow_decision()) is not None:
                    return runs
                if self.decision["status"] == "withdrawn":
                    self.ticket.key = str(uuid4())
            except Problem as problem:
                if isinstance(problem, Unreachable) and self._harmless() and not patient:
                    return True
                if problem.code not in NOT_YET and not (patient and problem.temporary):
                    raise
                await asyncio.sleep(0.05)
            if self.abandoned.done():
                raise self.refusal("its caller has given up on it")
            patient = True

    def _harmless(self) -> bool:
        # An earlier attempt may have been told no.
        rerun = self.run and self.run.info.attempt > 1
        return self.tool.read_only and not self.tool.strict and not rerun

    async def _post(self, path: str, body: object, key: str = "", *, patient: bool) -> Any:
        if not patient:
            with self._working():
                return await self.api.request("POST", path, body, key=key)
        with self.run.waiting() if self.run else contextlib.nullcontext():
            return await self.api.request("POST", path, body, key=key, wait=LONG_POLL)

    async def _follow_decision(self) -> bool | None:
        """Returns whether the tool runs, or None if it is too early to say."""
        decision, status = self.decision, self.decision["status"]
        if decision["decision"] != "allow" or decision["risk"] in ("high", "critical"):
            self.tool.strict = True
        if decision.get("parameters_differ"):
            log.warning("the action %s was first asked for in other words", decision["action_id"])
        elif decision["action_hash"] != self.hash:
            raise self.refusal("the decision is for another action")
        if "raised" in decision or status == "succeeded":
            return False
        maybe_mine = status == "begun" and self.ticket.begin_key
        if status in ("allowed", "failed") or decision.get("repeatable") or maybe_mine:
            await self._begin()
            return True
        # Another call may have asked for it too, and ended.
        if status in UNDECIDED or (status, decision.get("detail")) == ("withdrawn", "call_ended"):
            return None
        if status == "denied":
            raise self.refusal(decision["reason"])
        if status == "unreported":
            raise self.refusal("an agent that reports no outcomes may have run it")
        why = f"its approval is {status}: {decision.get('detail', '')}"
        raise self.refusal(why.removesuffix(": "))

    async def _begin(self) -> None:
        permitted = self.hash
        if instead := self.decision.get("action"):
            self.arguments = self.tool.signature.arguments(instead["parameters"])
            permitted = self.decision["current_hash"]
        # An argument may have been changed during any wait.
        if action_hash(self.tool.describe(self.arguments)) != permitted:
            raise self.refusal("what would run is not exactly what was permitted")
        if self.run and self.run.stopped:
            raise self.refusal("its worker is stopping")
        intent: dict[str, Any] = {"action_hash": permitted}
        if self.decision["mutates_state"]:
            if self.abandoned.done():
                raise self.refusal("its caller has given up on it")
            intent |= {k: self.asked[k] for k in ("call_id", "attempt") if k in self.asked}
            if given_up := self._given_up():
                intent["given_up"] = given_up
            try:
                await self._ask_leave(intent, patient=False)
            except Problem as problem:
                if problem.code != "in_doubt":
                    raise
                await self._ask_leave(intent, patient=True)
        elif approval := self.decision.get("approval"):
            await self._post(f"/v1/approvals/{approval['id']}/consume", intent, patient=False)

    async def _ask_leave(self, intent: dict[str, Any], *, patient: bool) -> None:
        """Keeps the begin's key until there is an answer, so that a lost one comes again."""
        path, resent = f"/v1/actions/{self.decision['action_id']}/begin", self.ticket.begin_key
        self.ticket.begin_key = resent or str(uuid4())
        try:
            self.leave = await self._post(path, intent, self.ticket.begin_key, patient=patient)
        except Problem as problem:
            if not problem.temporary:
                self.ticket.begin_key = ""
            if problem.code == "corrected" and self.run:
                self.run.corrected = True
            if resent and problem.code == "already_begun":
                raise self.refusal("the answer to its begin was lost") from problem
            raise
        self.ticket.begin_key = ""

    @contextlib.contextmanager
    def _working(self, name: str = "request") -> Iterator[None]:
        with inside(name), self.run.working() if self.run else contextlib.nullcontext():
            yield

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        if not self.leave:
            yield
            return
        outer = _key.set(self.leave["idempotency_key"])
        try:
            # What the tool does inside is a part of this action, and no repeat of another's.
            with self._working(f"{self.leave['action_id']}/{self.leave['try']}"), working_for(None):
                yield
        finally:
            _key.reset(outer)

    def earlier_result(self) -> Any:
        result = self.decision.get("result")
        try:
            return validate(self.tool.signature.result, result)
        except ValidationError:
            # A person who resolves an action need not give what the tool would have.
            return result

    def _noted(self, error: BaseException) -> BaseException:
        if self.run:
            self.run.journal.errors.append((self.decision["action_id"], error))
        self.give_up()
        # Under the same key, a retry would get this error again.
        self.hand_on(Ticket(self.hash, self.ticket.once))
        return error

    async def succeeded(self, result: object) -> None:
        if not self.leave:
            return
        try:
            if has_iterator(result):
                raise ValueError("its caller has yet to read an iterator in it")
            if len(encode(result)) > MAX_RECORDED_BYTES:
                raise ValueError(f"it is over {MAX_RECORDED_BYTES} bytes")
        except (ValueError, PydanticSerializationError) as unfit:
            log.warning("the result of %s is recorded as null: %s", self.leave["action_id"], unfit)
            result = None
        await self._report({"result": result}, {"result": None})

    async def raised(self, error: BaseException) -> None:
        # A tool that its worker has cut short has no outcome of its own.
        if not self.leave or (self.run and self.run.stopped and not isinstance(error, Exception)):
            return
        if isinstance(error, Failure):
            error.did_nothing = error.acted is False
        outcome: dict[str, Any] = {"error": preserve(self._noted(error))}
        if isinstance(error, Failure) and error.acted is False:
            # That is this tool's word, and not that of one around it.
            outcome["acted"], error.acted = False, None
            self._settle()
        await self._report(outcome, outcome | {"error": outcome["error"] | {"details": None}})

    async def _report(self, *outcomes: dict[str, Any]) -> None:
        """Reports the first outcome that the server can store."""
        path = f"/v1/actions/{self.leave['action_id']}/outcome"
        async with self.api:
            for outcome in outcomes:
                try:
                    with self._working():
                        await self.api.insist(path, outcome | {"try": self.leave["try"]})
                    return
                except (Problem, ValueError, PydanticSerializationError) as problem:
                    log.warning("an outcome of %s was not taken: %s", path, problem)
                    if not is_unfit(problem):
                        return

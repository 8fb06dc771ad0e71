"""An agent once it has registered: its inbox, its claims and its heartbeat."""

import asyncio
import logging
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import PydanticSerializationError

from ._canon import encode
from ._client import Client, Problem
from ._functions import Function, invoke
from ._run import Failure, Info, Message, Run, current

log = logging.getLogger("parley")

MESSAGE_TRIES = 3
ANOTHERS = ("already_claimed", "stale_attempt", "call_ended", "wrong_identity")


def _passing(error: Exception) -> bool:
    cause = error if isinstance(error, Problem) else error.__cause__
    return isinstance(cause, Problem) and cause.passing


def _error(error: Exception) -> dict[str, Any]:
    if isinstance(error, Failure):
        code, retryable, details = error.code, error.retryable, error.details
    else:
        retryable, details = _passing(error), None
        code = error.code if isinstance(error, Problem) else type(error).__name__
    message = (str(error) or code).encode(errors="replace").decode()
    return {"message": message, "code": code, "retryable": retryable, "details": details}


@dataclass
class Worker:
    id: str
    api: Client
    functions: Mapping[str, Function]
    on_message: Callable[[Message], object] | None
    profile: Mapping[str, Any] | None
    claim_ttl: float
    slots: asyncio.Semaphore
    running: dict[asyncio.Task[None], str] = field(default_factory=dict)

    async def beat(self, interval: float) -> None:
        while True:
            await asyncio.sleep(interval)
            await self.api.insist(f"/v1/agents/{self.id}/heartbeat")

    async def read(self) -> None:
        inbox = f"/v1/agents/{self.id}/inbox"
        while True:
            try:
                mail = await self.api.wait(inbox, lambda mail: mail["items"])
                for event in map(Message.model_validate, mail["items"]):
                    await self._take(event)
                    await self.api.insist(f"{inbox}/ack", {"cursor": event.cursor})
            except Problem as problem:
                if problem.code != "agent_frozen":
                    raise
                await asyncio.sleep(1)

    async def _take(self, event: Message) -> None:
        if event.type == "parley.call.requested.v1":
            await self._claim(event)
        elif event.type == "parley.call.withdrawn.v1":
            for task, call_id in self.running.items():
                if call_id == event.subject:
                    task.cancel()
        elif event.type == "parley.preference.queried.v1" and self.profile is not None:
            path = f"/v1/preferences/queries/{event.correlation_id}/response"
            await self._handle(event, lambda _: self.api.insist(path, {"profile": self.profile}))
        # The answers to a function's own questions reach it another way.
        elif self.on_message and not event.type.startswith("parley.approval."):
            await self._handle(event, self.on_message)

    async def _handle(self, event: Message, handler: Callable[[Message], object]) -> None:
        tries = 0
        while True:
            token = current.set(Run(self.api, event))
            try:
                await invoke(handler, event)
                return
            except Exception as error:
                # An outage or a freeze is not the message's fault.
                if not _passing(error) and (tries := tries + 1) == MESSAGE_TRIES:
                    log.exception("passing over the message %s", event.cursor)
                    return
            finally:
                current.reset(token)
            await asyncio.sleep(0.5)

    async def _claim(self, event: Message) -> None:
        await self.slots.acquire()
        loop, held = asyncio.get_running_loop(), [self.slots]

        def release() -> None:
            if held:
                held.pop().release()

        def make_room() -> None:
            loop.call_soon_threadsafe(release)

        run = Run(self.api, event, Info.model_validate(event.data), make_room)
        # Each offer is claimed under a name of its own, so that a repeat does not run twice.
        claim = {
            "attempt": run.info.attempt,
            "ttl": f"{self.claim_ttl}s",
            "worker": str(uuid.uuid4()),
        }
        try:
            await self.api.insist(f"{run.path}/claim", claim)
        except Problem as problem:
            release()
            if problem.code in ANOTHERS:
                return
            raise
        task = asyncio.create_task(self._perform(run))
        renewing = asyncio.create_task(self._renew(run, claim, task))
        self.running[task] = run.info.call_id

        def tidy(_: object) -> None:
            renewing.cancel()
            release()
            del self.running[task]

        task.add_done_callback(tidy)

    async def _renew(self, run: Run, claim: object, task: asyncio.Task[None]) -> None:
        try:
            while True:
                await asyncio.sleep(self.claim_ttl / 3)
                await self.api.insist(f"{run.path}/claim", claim)
        except Problem:
            task.cancel()

    async def _perform(self, run: Run) -> None:
        current.set(run)
        report: dict[str, Any] = {"attempt": run.info.attempt}
        try:
            if not (function := self.functions.get(run.info.function)):
                # A replica of another version may have it.
                raise Failure(f"this worker has no function {run.info.function}", retryable=True)
            outcome = {"result": await function(run.info, run.event.data["input"])}
            encode(outcome)
        except Exception as error:
            log.warning("%s failed", run.info.function, exc_info=not isinstance(error, Failure))
            outcome = {"error": _error(error)}
        try:
            await self.api.insist(f"{run.path}/result", report | outcome)
        except (Problem, ValueError, PydanticSerializationError) as problem:
            log.warning("the outcome of %s was not taken: %s", run.info.call_id, problem)
            if not isinstance(problem, Problem) or problem.status in (400, 413, 422):
                # Running it again would give a result that is just as unfit.
                await self.api.insist(f"{run.path}/result", report | {"error": _error(problem)})

    async def drain(self, seconds: float) -> None:
        """Lets functions finish. The claim of one that does not lapses, and it runs again."""
        if self.running:
            _, unfinished = await asyncio.wait(list(self.running), timeout=seconds)
            for task in unfinished:
                task.cancel()

"""An agent's mail, which its replicas take turns to read."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping
from typing import Any

from ._acks import Acks
from ._client import Problem, seconds
from ._errors import describe, passing
from ._functions import invoke
from ._models import Message
from ._run import Run
from ._worker import FAREWELL_SECONDS, Worker, log, within, worker_name

Handler = Callable[[Message], object]

OFFERED = "parley.call.requested.v1"
WITHDRAWN = "parley.call.withdrawn.v1"
QUERIED = "parley.preference.queried.v1"
OUTAGE_PAUSE = 0.5
PAGE_SECONDS = 1
RENEWALS_PER_TTL = 4
MAX_ERROR = 500
# A handler that takes this long has its message acked before the next begins.
QUICK_SECONDS = 0.005


class Mailbox:
    def __init__(
        self, worker: Worker, handler: Handler | None, profile: Mapping[str, Any] | None
    ) -> None:
        self._worker, self._api, self._handler, self._profile = worker, worker.api, handler, profile
        self._path, self._reader = f"/v1/agents/{worker.id}/inbox", worker_name()
        # Runs while a page is being handled, and is done early if another replica takes over.
        self._lease: asyncio.Future[Problem] | None = None
        self._acks, self._has_acked = Acks(self._api, worker.keeper, f"{self._path}/ack"), False

    async def read(self) -> None:
        """Handles the mail. Without a handler it leaves the inbox alone."""
        worker, ttl = self._worker, self._worker.claim_ttl
        while self._handler:
            page = await worker.poll(self._path, reader=self._reader, ttl=f"{ttl}s")
            renewal = (f"{self._path}/renew", {"reader": self._reader}, ttl / RENEWALS_PER_TTL)
            self._lease = lease = worker.keeper.renew(*renewal)
            read_at = time.monotonic()
            for event in page:
                while not lease.done() and (pause := await self._take(event)) is not None:
                    await asyncio.sleep(pause)
                # The rest of an old page may have expired, so the server says what comes next.
                if time.monotonic() - read_at > PAGE_SECONDS:
                    break
            await self._acks.flush()
            # If the agent stops, this is left to release(), since a handler may still be running.
            lease.cancel()

    async def watch(self) -> None:
        """Acts on what must not wait for a handler, or for this replica's turn. It acks nothing."""
        types = [WITHDRAWN] if self._worker.functions else []
        if self._profile is not None and not self._handler:
            types.append(QUERIED)
        after = ""
        while types:
            for event in await self._worker.poll(self._path, type=",".join(types), after=after):
                after = event.cursor
                try:
                    await self._deal_with(event)
                except Problem as problem:
                    log.warning("the query %s was not answered: %s", event.cursor, problem)

    async def release(self) -> None:
        """Lets another replica take over at once. Without this it does when the lease runs down."""
        self._acks.stop()
        if self._lease:
            self._lease.cancel()
        if self._handler:
            with contextlib.suppress(Problem, TimeoutError):
                async with asyncio.timeout(FAREWELL_SECONDS):
                    await self._acks.flush()
                    lease = {"reader": self._reader}
                    await self._api.request("POST", f"{self._path}/release", lease)

    async def _take(self, event: Message) -> float | None:
        """Makes one try at an event, and returns the pause before the next, if there is one."""
        run = Run(self._api, event)
        # A handler is left to finish when the agent stops, as a function is.
        error = await asyncio.shield(self._worker.start(run, self._handle(run)))
        if run.corrected:
            return 0
        if error is None:
            return None
        # An outage or a freeze is not the message's fault.
        if passing(error):
            return OUTAGE_PAUSE
        told = describe(error)
        failure = {
            "cursor": event.cursor,
            "error": f"{told['type']}: {told['message']}"[:MAX_ERROR],
        }
        setback = await self._api.insist(f"{self._path}/fail", failure)
        log.warning("the handler failed on %s: %s", event.origin, setback["status"], exc_info=error)
        return seconds(setback["retry_in"]) if setback["status"] == "retrying" else None

    async def _handle(self, run: Run) -> BaseException | None:
        began = time.monotonic()
        try:
            with within(run):
                await self._deal_with(run.event)
        except Exception as error:
            return error
        except asyncio.CancelledError as error:
            # Unless the agent stopped it, the handler awaited something that was cancelled.
            if run.stopped:
                raise
            return error
        if not run.corrected:
            await self._ack(run.event, was_quick=time.monotonic() - began < QUICK_SECONDS)
        return None

    async def _ack(self, event: Message, *, was_quick: bool) -> None:
        self._acks.note(event.cursor)
        # The first is acked at once, or a message that ends the process would have those before it
        # handled for ever. So is one that expires, or a late ack would have it recorded as missed.
        if not (was_quick and self._has_acked) or event.expires_at:
            await self._acks.flush()
            self._has_acked = True

    async def _deal_with(self, event: Message) -> None:
        # Offers, and the answers to a function's own questions, reach it another way.
        if event.type == OFFERED or event.type.startswith("parley.approval."):
            return
        if event.erased:
            log.warning("the message %s was erased before it was handled", event.origin)
        elif event.type == WITHDRAWN:
            self._worker.withdraw(event.subject)
        elif event.type == QUERIED and self._profile is not None:
            await self._answer_query(event)
        elif self._handler:
            await invoke(self._handler, event)

    async def _answer_query(self, event: Message) -> None:
        path = f"/v1/preferences/queries/{event.correlation_id}/response"
        try:
            await self._api.insist(path, {"profile": self._profile})
        except Problem as problem:
            if problem.code not in ("query_expired", "already_answered"):
                raise

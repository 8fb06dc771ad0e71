"""An agent once it has registered: its calls, and all that it is running."""

import asyncio
import contextlib
import logging
import os
import socket
import uuid
from collections.abc import Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import PydanticSerializationError

from ._branch import Branch, branch
from ._canon import encode, plain
from ._client import Client, Problem, cited, is_unfit
from ._errors import Failure, describe
from ._functions import Function
from ._keeper import Keeper
from ._models import Info, Message
from ._output import emitting
from ._run import Run, current, underway

log = logging.getLogger("parley")

ANOTHERS = ("already_claimed", "stale_attempt", "call_ended", "wrong_identity")
FAREWELL_SECONDS = 3
PAGE = "500"


def worker_name() -> str:
    """Says where a claim or a lease is held, and is new each time."""
    return f"{socket.gethostname()[:100]}:{os.getpid()}:{uuid.uuid4().hex[:8]}"


@contextlib.contextmanager
def within(run: Run) -> Iterator[None]:
    outer_run, outer_branch = current.set(run), branch.set(Branch())
    outer_citation = cited.set(run.citation)
    underway.add(run)
    try:
        yield
    finally:
        underway.discard(run)
        branch.reset(outer_branch)
        current.reset(outer_run)
        cited.reset(outer_citation)


@dataclass
class Worker:
    id: str
    api: Client
    keeper: Keeper
    functions: Mapping[str, Function]
    claim_ttl: float
    slots: asyncio.Semaphore
    running: dict[asyncio.Task[Any], Run] = field(default_factory=dict)

    async def poll(self, path: str, **query: str) -> list[Message]:
        while True:
            try:
                mail = await self.api.wait(path, lambda m: m["items"], limit=PAGE, **query)
                return [Message.model_validate(item) for item in mail["items"]]
            except Problem as problem:
                if problem.code != "agent_frozen":
                    raise
                await asyncio.sleep(1)

    def start(self, run: Run, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self.running[task] = run
        task.add_done_callback(self.running.pop)
        return task

    def withdraw(self, call_id: str) -> None:
        for task, run in self.running.items():
            if run.info.call_id == call_id:
                self._stop(task)

    async def take_calls(self) -> None:
        path, functions, after = f"/v1/agents/{self.id}/offers", ",".join(self.functions), ""
        while functions:
            for offer in await self.poll(path, functions=functions, after=after):
                await self.slots.acquire()
                after, release = offer.cursor, self._releaser()
                run = Run(self.api, offer, Info.model_validate(offer.data), release)
                self.start(run, self._attempt(run))

    def _releaser(self) -> Callable[[], None]:
        """Returns a function that gives back one slot, from any thread and however often."""
        loop, held = asyncio.get_running_loop(), [self.slots]

        def release() -> None:
            if held:
                held.pop().release()

        def make_room() -> None:
            loop.call_soon_threadsafe(release)

        return make_room

    async def _attempt(self, run: Run) -> None:
        # Each offer is claimed under a name of its own, so that a repeat does not run twice.
        claim = {
            "attempt": run.info.attempt,
            "ttl": f"{self.claim_ttl}s",
            "worker": worker_name(),
            "journal": True,
            "functions": [run.info.function],
        }
        # Renewals begin first, in case another function blocks this loop just after the claim.
        lost = self.keeper.renew(f"{run.path}/claim", claim, self.claim_ttl / 3)
        run.task = work = asyncio.create_task(self._perform(run, claim))
        either: list[asyncio.Future[Any]] = [work, lost]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if lost.done():
                raise lost.result()
            if not (work.cancelled() and run.stopped):  # It has given the call back, to sleep.
                await work
        except Problem as problem:
            if problem.code not in ANOTHERS:
                log.warning("the call %s was left: %s", run.info.call_id, problem)
        except asyncio.CancelledError:
            work.cancel()
            lost.cancel()
            await self._give_back(run, str(claim["worker"]))
            raise
        finally:
            run.stopped = True
            run.make_room()
            work.cancel()
            lost.cancel()

    async def _give_back(self, run: Run, worker: str) -> None:
        release = {"attempt": run.info.attempt, "worker": worker}
        try:
            async with asyncio.timeout(FAREWELL_SECONDS):
                await self.api.request("POST", f"{run.path}/release", release)
        except (Problem, TimeoutError) as problem:
            log.warning("the claim of %s is left to lapse: %r", run.info.call_id, problem)

    async def _perform(self, run: Run, claim: dict[str, Any]) -> None:
        await self.api.insist(f"{run.path}/claim", claim)
        report: dict[str, Any] = {"attempt": run.info.attempt}
        try:
            if run.info.attempt > 1 or "origin" in run.event.data:
                await run.journal.read(self.api, run.path)
            function = self.functions[run.info.function]
            async with emitting(self.api, run.path, run.info.attempt):
                with within(run):
                    result = await function(run.info, run.event.data["input"])
            encode(outcome := {"result": plain(result)})
        except Exception as error:
            log.warning("%s failed", run.info.function, exc_info=not isinstance(error, Failure))
            outcome = {"error": describe(error), "forget": run.journal.to_forget(error)}
        if run.stopped:
            return
        try:
            await self.api.insist(f"{run.path}/result", report | outcome)
        except (Problem, ValueError, PydanticSerializationError) as problem:
            log.warning("the outcome of %s was not taken: %s", run.info.call_id, problem)
            if is_unfit(problem):
                # Running it again would give a result that is just as unfit.
                await self.api.insist(f"{run.path}/result", report | {"error": describe(problem)})

    def _stop(self, task: asyncio.Task[Any]) -> None:
        if not (run := self.running[task]).stopped:
            run.stopped = True
            task.cancel()

    async def drain(self, seconds: float) -> None:
        """Lets work finish. A call that takes longer, or only waits for a person, is given back."""
        loop = asyncio.get_running_loop()
        give_up = loop.time() + seconds
        while self.running and loop.time() < give_up + FAREWELL_SECONDS:
            for task, run in self.running.items():
                if run.idle or loop.time() >= give_up:
                    self._stop(task)
            await asyncio.wait(list(self.running), timeout=0.05)

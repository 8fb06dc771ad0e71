"""One attempt at a call, or the handling of one message."""

import asyncio
import contextlib
import hashlib
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from ._branch import here, inside
from ._canon import digest, encode, plain
from ._client import LONG_POLL, Client, Problem
from ._errors import passing, preserve, revive
from ._journal import Journal
from ._models import Info, Message
from ._tickets import Tickets
from .api import JournalEntry, Step

# The most that is sent of what the record can do without.
MAX_RECORDED_BYTES = 1 << 20


def target_of(tool: str, action: str, resource: str = "") -> str:
    """Names a tool and a resource, as every SDK does."""
    return hashlib.sha256(f"{tool}\n{action}\n{resource}".encode()).hexdigest()[:16]


@dataclass(eq=False)
class Run:
    api: Client
    event: Message
    info: Info = field(default_factory=Info)
    # Lets another call begin, or functions that wait for their children could leave those no room.
    make_room: Callable[[], None] = lambda: None
    journal: Journal = field(default_factory=Journal)
    # The name of each step that is under way or done.
    steps: set[str] = field(default_factory=set)
    # In a handler: how often each tool was used on each resource.
    uses: Counter[str] = field(default_factory=Counter)
    tickets: Tickets = field(default_factory=Tickets)
    # The branches in which a step or a tool is at work, and those that wait for a person or sleep.
    busy: list[str] = field(default_factory=list)
    waits: list[str] = field(default_factory=list)
    # The branches that wait for a call, and when any of the three last changed.
    children: list[str] = field(default_factory=list)
    last_active: float = 0
    # The task that the function was started in.
    task: asyncio.Task[Any] | None = None
    # The resource of each action whose error it was given, or that it has stopped waiting for.
    given_up: dict[str, str] = field(default_factory=dict)
    # Set if a handler must run again, to be given the result of one of those.
    corrected: bool = False
    # Set once the call is no longer this worker's.
    stopped: bool = False

    @property
    def path(self) -> str:
        if not self.info.call_id:
            raise RuntimeError("a handler of messages has no call to do this in")
        return f"/v1/calls/{self.info.call_id}"

    def next_once(self, target: str) -> str:
        """Names a handler's next use of a target, alike on every run."""
        message = self.event
        # A trigger's replay is a new message with the same cause.
        source = message.causation_id if message.actor.startswith("trigger:") else message.origin
        self.uses[target] += 1
        return f"parley:{source}/{target}/{self.uses[target]}"

    @property
    def origin(self) -> str:
        """The call that began the journal, which after a retry is an earlier one."""
        return self.info.call_id and str(self.event.data.get("origin", self.info.call_id))

    @property
    def place(self) -> dict[str, Any]:
        """The fields by which the call's journal knows a request."""
        return {"attempt": self.info.attempt, "branch": here().path} if self.info.call_id else {}

    @property
    def citation(self) -> dict[str, str]:
        if self.info.call_id:
            return {"call_id": self.info.call_id}
        return {"message_id": self.event.id}

    @property
    def idle(self) -> bool:
        """Whether it waits for a person or sleeps, and a stop would cut no work short."""
        waits = [f"{wait}/" for wait in self.waits]
        return bool(waits) and all(any(w.startswith(f"{b}/") for w in waits) for b in [*self.busy])

    def waiting(self) -> contextlib.AbstractContextManager[None]:
        self.make_room()
        return self._listed(self.waits)

    def working(self) -> contextlib.AbstractContextManager[None]:
        return self._listed(self.busy)

    def calling(self) -> contextlib.AbstractContextManager[None]:
        self.make_room()
        return self._listed(self.children)

    @contextlib.contextmanager
    def _listed(self, paths: list[str]) -> Iterator[None]:
        paths.append(path := here().path)
        self.last_active = time.monotonic()
        try:
            yield
        finally:
            paths.remove(path)
            self.last_active = time.monotonic()

    def identify(self, kind: str, *content: object) -> str:
        """Names a step by what it is and the step that it is in. Stored steps depend on this."""
        label = kind.encode("ascii", "replace").decode().strip()[:100]
        scope = self.origin or self.event.origin
        return f"{label}:{digest([scope, here().step, kind, content])[:32]}"

    def key(self, kind: str, *content: object) -> str:
        """Is for what a run may ask for several times."""
        return self.journal.next_name(self.identify(kind, *content), here().path)

    async def ask(self, path: str, body: dict[str, Any], key: str = "", **query: str) -> Any:
        """Posts a request for a child or a question, and waits while the journal holds it."""
        self.journal.go_on()
        body, key = plain(body) | self.place, key or str(uuid4())
        with contextlib.ExitStack() as stack:
            while True:
                try:
                    return await self.api.request("POST", path, body, key=key, **query)
                except Problem as problem:
                    if problem.code != "held":
                        raise
                stack.close()
                stack.enter_context(self.waiting())
                query["wait"] = LONG_POLL

    async def step(self, name: str, work: Callable[[], Awaitable[object]]) -> Any:
        if not self.info.call_id:
            return await work()
        key = self.identify(name)
        if key in self.steps:
            raise ValueError(f"there is a step {name!r} already; give each a name of its own")
        self.steps.add(key)
        try:
            return await self.recorded("step", key, work)
        except BaseException:
            self.steps.discard(key)
            raise

    async def recorded(self, kind: str, name: str, work: Callable[[], Awaitable[object]]) -> Any:
        """Returns or raises what an earlier run got under that name, or else does the work."""
        if not self.info.call_id:
            return await work()
        if kind in ("step", "model"):
            self.journal.go_on()
        try:
            if entry := self.journal.recall(name):
                return await self._replay(entry)
            return await self._record(kind, name, work)
        except Exception as error:
            self.journal.errors.append((name, error))
            raise

    async def _replay(self, entry: JournalEntry) -> Any:
        step: JournalEntry | Step = entry
        if entry.get("encloses") or not ("result" in entry or "error" in entry):
            name, failure = entry["name"], entry.get("try", 0)
            step = await self.api.routes.get_step(self.info.call_id, name=name, try_=failure)
        if "error" in step:
            raise revive(step["error"])
        return step["result"]

    async def _record(self, kind: str, name: str, work: Callable[[], Awaitable[object]]) -> Any:
        step, tries = {"name": name, "kind": kind, **self.place}, self.journal.tries[name]
        try:
            with inside(name), self.working():
                result = plain(await work())
                if kind == "memory" and len(encode(result)) > MAX_RECORDED_BYTES:
                    return result
                # The work is done, so giving up here would have it done again.
                kept = await self.api.insist(f"{self.path}/steps", step | {"result": result})
        except Exception as error:
            if passing(error):
                self.journal.tries[name] -= 1
                raise
            # If it cannot be kept, the function's own error is still the one to tell.
            with contextlib.suppress(Problem, ValueError):
                failure = step | {"error": preserve(error), "try": tries}
                await self.api.insist(f"{self.path}/steps", failure)
            raise
        return kept["result"]


current: ContextVar[Run] = ContextVar("parley_run")
# The runs that are under way in this process.
underway: set[Run] = set()


def this_run() -> Run:
    if run := current.get(None):
        return run
    raise RuntimeError("this works only inside an agent's function or handler")

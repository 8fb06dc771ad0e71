"""One attempt at a call, and what makes a later one skip what it has done."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from pydantic import BaseModel, Field

from ._canon import digest
from ._client import Client, Problem


class Failure(Exception):
    """Raise it to give a call's error a code, or to ask for another attempt.

    A call that has failed raises it too.
    """

    def __init__(
        self, message: str, *, code: str = "", retryable: bool = False, details: object = None
    ) -> None:
        super().__init__(message)
        self.code, self.retryable, self.details = code, retryable, details


class Info(BaseModel):
    """What a function knows of its call. `delivery` is the `_meta` of a trigger's."""

    call_id: str = ""
    function: str = ""
    attempt: int = 0
    caller: str = ""
    consent: str = ""
    trust: str = ""
    session: str = ""
    delivery: dict[str, Any] | None = None


class Message(BaseModel):
    """A stored CloudEvent. `actor` is agent:<id>, key:<id>, trigger:<id> or system."""

    id: str
    type: str
    subject: str = ""
    actor: str = Field(alias="authid")
    correlation_id: str = Field("", alias="correlationid")
    data: Any = None
    stream: str = Field(alias="parleystream")
    revision: int = Field(alias="parleyrevision")

    @property
    def cursor(self) -> str:
        return f"{self.stream}@{self.revision}"


class Answer(BaseModel):
    """What came of a question to a person: approved, rejected, expired or withdrawn."""

    status: str
    decided_by: str = ""
    comment: str = ""
    response: Any = None

    @property
    def approved(self) -> bool:
        return self.status == "approved"

    def __bool__(self) -> bool:
        """Keeps `if await app.pause(...)` from taking a no for a yes."""
        return self.approved


@dataclass
class Run:
    api: Client
    event: Message
    info: Info = field(default_factory=Info)
    # Lets another call begin, or functions that wait for their children could leave those no room.
    make_room: Callable[[], None] = lambda: None
    seen: Counter[str] = field(default_factory=Counter)
    # The key of each step that is under way or done.
    steps: set[str] = field(default_factory=set)

    @property
    def path(self) -> str:
        if not self.info.call_id:
            raise RuntimeError("a handler of messages has no call to do this in")
        return f"/v1/calls/{self.info.call_id}"

    def identify(self, kind: str, *content: object) -> str:
        """Names an effect by what it is and the step that it is in."""
        scope = self.info.call_id or self.event.cursor
        label = kind.encode("ascii", "replace").decode().strip()[:100]
        return f"{label}:{digest([scope, _step.get(), kind, content])[:32]}"

    def key(self, kind: str, *content: object) -> str:
        """Is for an effect that a run may ask for several times, and adds how often it has."""
        name = self.identify(kind, *content)
        self.seen[name] += 1
        return f"{name}:{self.seen[name]}"

    async def recall(self, api: Client, key: str) -> dict[str, Any] | None:
        try:
            step: dict[str, Any] = await api.request("GET", f"{self.path}/steps", name=key)
        except Problem as problem:
            if (problem.code, problem.field) != ("not_found", "name"):
                raise
            return None
        return step

    async def record(self, api: Client, key: str, result: object) -> Any:
        # The work is done, so giving up here would have it done again.
        step = await api.insist(f"{self.path}/steps", {"name": key, "result": result})
        return step["result"]

    async def step(
        self, name: str, work: Callable[[], Awaitable[object]], *, repeatable: bool = False
    ) -> Any:
        """Steps that are `repeatable` may share a name, so it must say all that is asked."""
        if not self.info.call_id:
            return await work()
        key = self.key(name) if repeatable else self.identify(name)
        if key in self.steps:
            raise ValueError(f"there is a step {name!r} already; give each a name of its own")
        self.steps.add(key)
        try:
            if step := await self.recall(self.api, key):
                return step["result"]
            with inside(key):
                result = await work()
        except BaseException:
            self.steps.discard(key)
            raise
        return await self.record(self.api, key, result)

    async def begin(self, api: Client, key: str) -> bool:
        """Is true for only one run, as consuming an approval is."""
        if self.info.call_id:
            # Not in the agent's memory, since another holder of a capability may take over.
            mine = uuid4().hex
            return bool(await self.record(api, f"{key}:begun", mine) == mine)
        # A handler has no steps.
        path = "/v1/memory/agent/keys/" + quote(f"parley:begun:{key}", safe="")
        try:
            await api.request("PUT", path, {"value": self.event.cursor, "if_version": 0})
        except Problem as problem:
            if problem.code != "version_conflict":
                raise
            return False
        return True


current: ContextVar[Run] = ContextVar("parley_run")
_step: ContextVar[str] = ContextVar("parley_step", default="")


@contextmanager
def inside(step: str) -> Iterator[None]:
    """Counts effects apart from those outside, since a later run may skip the whole step."""
    outer = _step.set(step)
    try:
        yield
    finally:
        _step.reset(outer)


def this_run() -> Run:
    if run := current.get(None):
        return run
    raise RuntimeError("this works only inside an agent's function or handler")

"""The agent, and what its functions can do."""

import asyncio
import contextlib
import inspect
import logging
import signal
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar, Unpack, overload

from pydantic import TypeAdapter

from ._branch import branch_tasks
from ._canon import plain
from ._client import LONG_POLL, Client, Problem, seconds
from ._errors import Failure
from ._functions import AgentRouter, F, invoke
from ._harness import HarnessOptions, HarnessResult, harness
from ._keeper import Keeper
from ._mailbox import Mailbox
from ._memory import Memory
from ._models import Answer, Info, Message
from ._numbers import validate
from ._output import emit
from ._repeats import unless_repeated
from ._run import Run, this_run
from ._sleep import When, sleep, take_schedule
from ._threads import ErrandExecutor
from ._worker import Worker, log
from .ai import AskOptions, ask
from .api import CallState, Enrolment

T = TypeVar("T")

ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


async def _request_call(
    run: Run,
    target: str,
    input: object,
    options: dict[str, Any],
    finish: Callable[[CallState], Awaitable[CallState]] | None = None,
    **query: str,
) -> CallState:
    when = take_schedule(options)
    request = {"function" if "capability" in options else "target": target, **options}
    request |= {"input": {} if input is None else plain(input), "parent": run.info.call_id}

    async def start() -> CallState:
        # A handler has no journal, so its key is all that tells a repeat.
        key = "" if run.info.call_id else run.key("call", request)
        call: CallState = await run.ask("/v1/calls", request | when, key, **query)
        return call

    asked = {k: v for k, v in (request | when).items() if k not in ("parent", "detached")}
    return await unless_repeated(run, target, asked, start, finish)


async def _send(run: Run, payload: object, address: dict[str, Any]) -> Any:
    when = take_schedule(address)
    message = {"payload": plain(payload), **address}
    if not run.info.call_id:
        cause = {"causation_id": run.event.id, "correlation_id": run.event.correlation_id}
        message = {**cause, **message}
    key = run.key("send", message)

    async def post() -> object:
        sent = await run.api.request("POST", "/v1/messages", message | when, key=key)
        return {"id": sent["id"], "recipients": sent["recipients"]}

    return await run.recorded("message", key, post)


class Agent(AgentRouter):
    """A set of functions under one id.

    A function can run more than once. What it does through call, send, pause, step, ai,
    harness, memory and protect_tool is recorded, so that a later run does not do it again.
    """

    def __init__(
        self,
        id: str,
        *,
        capabilities: Sequence[str] = (),
        signals: Sequence[str] = (),
        profile: Mapping[str, Any] | None = None,
        model: str = "",
        client: Client | None = None,
        concurrency: int = 16,
        claim_ttl: float = 15,
        drain_timeout: float = 20,
        inbox: bool = False,
    ) -> None:
        super().__init__()
        self.id, self.capabilities, self.signals = id, capabilities, signals
        self.profile, self.model, self._client = profile, model, client
        self.concurrency, self.claim_ttl, self.drain_timeout = concurrency, claim_ttl, drain_timeout
        self.inbox = inbox
        self._on_message: Callable[[Message], object] | None = None

    def on_message(self, handler: F) -> F:
        """Declares the function that gets each message and signal, in order and at least once.

        If it raises it runs again, for some minutes, and the message is then parked as a dead
        letter. Replicas take turns. An agent that has no such function keeps its mail.
        """
        self._on_message = handler
        return handler

    def run(self) -> None:
        """Serves until the process is interrupted."""

        async def main() -> None:
            asyncio.get_running_loop().set_default_executor(ErrandExecutor())
            serving = asyncio.ensure_future(self.serve())
            with contextlib.suppress(NotImplementedError):  # Windows has only Ctrl-C.
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
            await serving

        logging.basicConfig()
        log.setLevel(log.level or logging.INFO)
        try:
            with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
                asyncio.run(main())
        except Problem as problem:
            sys.exit(f"{self.id}: {problem}")

    async def serve(self) -> None:
        """Registers, and serves until it is cancelled. It then lets running functions finish."""
        async with self._client or Client() as registrar:
            log.info("%s is connecting to %s", self.id, registrar.url)
            enrolment: Enrolment = await registrar.request(
                "POST", "/v1/agents", self._registration()
            )
        for trigger in enrolment.get("triggers", []):
            log.info("the trigger %s is at %s", trigger["id"], trigger.get("url", "no URL"))
        async with Client(registrar.url, enrolment["token"], patience=registrar.patience) as api:
            try:
                self._check_transport(enrolment.get("transport", "inbox"))
                await self._work(api, enrolment)
            finally:
                if api.token != registrar.token:
                    api.patience = 0
                    with contextlib.suppress(Problem):
                        token = f"/v1/agents/{self.id}/tokens/{enrolment['token_id']}"
                        await api.request("POST", f"{token}/revoke")

    def _check_transport(self, transport: str) -> None:
        if transport != "inbox":
            detail = f"its transport is {transport}; pass inbox=True to have its work come here"
            raise Problem(422, "invalid_field", detail, "transport")

    async def _work(self, api: Client, enrolment: Enrolment) -> None:
        branch_tasks()
        with Keeper(api, self.claim_ttl) as keeper:
            slots = asyncio.Semaphore(self.concurrency)
            worker = Worker(self.id, api, keeper, self._functions, self.claim_ttl, slots)
            mailbox = Mailbox(worker, self._on_message, self.profile)
            interval = seconds(enrolment["heartbeat_interval"])
            loops = [
                keeper.beat(f"/v1/agents/{self.id}/heartbeat", enrolment["version"], interval),
                asyncio.create_task(mailbox.read()),
                asyncio.create_task(mailbox.watch()),
                asyncio.create_task(worker.take_calls()),
            ]
            try:
                await asyncio.gather(*loops)
            finally:
                for loop in loops:
                    loop.cancel()
                await worker.drain(self.drain_timeout)
                await mailbox.release()

    def _registration(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "capabilities": self.capabilities,
            "signals": self.signals,
            **({"transport": "inbox"} if self.inbox else {}),
            "functions": [f.declaration(name) for name, f in self._functions.items()],
            "triggers": [
                {**trigger, "target": name}
                for name, f in self._functions.items()
                for trigger in f.options.get("triggers", ())
            ],
        }

    @property
    def info(self) -> Info:
        """The call that is running."""
        return this_run().info

    @property
    def client(self) -> Client:
        """The agent's own client, for any other route."""
        return this_run().api

    @property
    def memory(self) -> Memory:
        """The agent's own scope."""
        return self.memory_in("agent")

    def memory_in(self, scope: str) -> Memory:
        """Returns a scope. `session` and `tree` are those of the running call."""
        if scope == "session" and not self.info.session:
            raise RuntimeError(
                "there is no session here: the caller must give the call a session, "
                'or the code must name one as "session:<id>"'
            )
        if scope == "tree" and not self.info.call_id:
            raise RuntimeError("a handler of messages has no call, and so no tree")
        own = {"session": f"session:{self.info.session}", "tree": f"tree:{this_run().origin}"}
        return Memory(self.client, own.get(scope, scope))

    @overload
    async def call(
        self, target: str, input: object = None, *, returns: type[T], **options: object
    ) -> T: ...

    @overload
    async def call(self, target: str, input: object = None, **options: object) -> Any: ...

    async def call(
        self,
        target: str,
        input: object = None,
        *,
        returns: Any = Any,
        on_output: Any = None,
        **options: object,
    ) -> Any:
        """Calls agent.function and returns its result, or raises Failure.

        With the option `capability`, the target is just the function. The other options are
        those of POST /v1/calls. Use asyncio.gather to make several calls at once.
        `on_output` is a function, async or not, that gets each Output of the child as it comes.
        """
        run = this_run()

        async def finish(call: CallState) -> CallState:
            if on_output:
                async for item in run.api.output(call["id"]):
                    if item.type != "end" and inspect.isawaitable(handling := on_output(item)):
                        await handling
            return await run.api.outcome(call)

        with run.calling():
            wait = {} if on_output else {"wait": LONG_POLL}
            call = await _request_call(run, target, input, options, finish, **wait)
        if call["status"] != "succeeded":
            error = call["error"]
            message = f"{target}: {error['message']}"
            raise Failure(message, code=error.get("code", ""), details=error.get("details"))
        return validate(ANYTHING if returns is Any else TypeAdapter(returns), call["result"])

    async def start(self, target: str, input: object = None, **options: object) -> str:
        """Makes a call that is not waited for, such as one with a `delay`, and returns its id."""
        run = this_run()
        detached = {"detached": True} if run.info.call_id else {}
        return (await _request_call(run, target, input, options | detached))["id"]

    async def cancel(self, call_id: str, reason: str = "") -> None:
        """Cancels a call that this agent has made, and all below it."""
        await self.client.routes.cancel_call(call_id, {"reason": reason})

    async def send(self, payload: object, **address: object) -> list[str]:
        """Sends `to` an agent, to a `capability`, or with `pattern="broadcast"` to all.

        Returns the recipients.
        """
        return list((await _send(this_run(), payload, address))["recipients"])

    async def send_later(self, payload: object, when: When, **address: object) -> str:
        """Is send after that many seconds, or at that time. Returns the message's id."""
        later = {"at" if isinstance(when, datetime) else "delay": when}
        return str((await _send(this_run(), payload, address | later))["id"])

    async def cancel_message(self, message_id: str) -> None:
        """Keeps a delayed message from being sent, or raises the Problem `already_sent`."""
        await self.client.routes.cancel_message(message_id)

    async def sleep(self, name: str, when: When) -> None:
        """Waits for that many seconds, or until that time, through crashes and deploys.

        The first run to reach it fixes when it ends, and later runs know it by its name. Over a
        long sleep the function is cancelled, and runs again at the end. That costs no attempt.
        """
        await sleep(this_run(), name, when)

    def emit(self, text: str) -> None:
        """Adds text to the call's output. It never waits, so call it for each token."""
        emit(text)

    async def note(self, message: str = "", *, progress: float | None = None) -> None:
        """Adds a line, or a progress from 0 to 100, to the call's record."""
        run = this_run()
        note = {"attempt": run.info.attempt, "message": message, "progress": progress}
        await run.api.request("POST", f"{run.path}/notes", note)

    async def pause(self, question: str, details: object = None, *, ttl: str = "") -> Answer:
        """Asks a person, and waits. The call's timeout stands still meanwhile."""
        run = this_run()
        asked = {"question": question, "ttl": ttl}
        given = {} if details is None else {"details": details}
        approval = await run.ask(f"{run.path}/pause", asked | given)
        if approval["status"] == "pending":
            with run.waiting():
                path = f"/v1/approvals/{approval['id']}"
                approval = await run.api.wait(path, lambda a: a["status"] != "pending")
        return Answer.model_validate(approval)

    async def step(self, name: str, work: Callable[[], object]) -> Any:
        """Does some work and records its result as JSON, or returns what an earlier run did."""
        return await this_run().step(name, lambda: invoke(work))

    @overload
    async def ai(self, prompt: str, *, schema: type[T], **options: Unpack[AskOptions]) -> T: ...

    @overload
    async def ai(self, prompt: str, **options: Unpack[AskOptions]) -> str: ...

    async def ai(self, prompt: str, *, schema: Any = None, **options: Unpack[AskOptions]) -> Any:
        """Is parley.ai.ask, with the agent's model as the default."""
        options["model"] = options.get("model") or self.model
        return await ask(prompt, schema=schema, **options)

    @overload
    async def harness(
        self, task: str, schema: type[T], **options: Unpack[HarnessOptions]
    ) -> HarnessResult[T]: ...

    @overload
    async def harness(self, task: str, **options: Unpack[HarnessOptions]) -> HarnessResult[str]: ...

    async def harness(
        self, task: str, schema: Any = str, **options: Unpack[HarnessOptions]
    ) -> HarnessResult[Any]:
        """Hands a task to a coding agent, and returns its answer or raises Failure.

        Each permission that it asks for is an action of the call, and its progress is the call's
        output. A later run goes on with its session, or gets the recorded result.
        """
        return await harness(this_run(), task, schema, options)

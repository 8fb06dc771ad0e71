"""Frameworks catch errors and carry on. A supervisor remembers those that must end their work."""

import asyncio
import contextlib
import functools
import inspect
import secrets
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from pydantic_core import to_json

from .._branch import Branch, branch, here
from .._deeds import Deeds, ToolCall, working_for
from .._errors import Failure, NotAllowed
from .._run import current
from ._tools import _is_for_model


@dataclass
class Supervisor:
    # The conversations so far, each by the hash of its messages.
    prompts: set[str] = field(default_factory=set)
    # Each exchange records their id, which is `fresh_id` unless an earlier run has recorded one.
    deeds: Deeds = field(default_factory=Deeds)
    fresh_id: str = field(default_factory=lambda: secrets.token_hex(8))
    # Each is done once its tool has ended.
    tool_calls: set[asyncio.Future[None]] = field(default_factory=set)
    # It is set if the last request to a model failed. The framework may yet try again.
    model_failure: Failure | None = None
    halted: Exception | None = None

    def halt(self, error: Exception) -> None:
        self.halted = self.halted or error

    def raise_if_halted(self) -> None:
        if self.halted:
            raise self.halted


_supervisor: ContextVar[Supervisor] = ContextVar("parley_supervisor")


def current_supervisor() -> Supervisor:
    supervisor, run = _supervisor.get(None), current.get(None)
    if run and not supervisor:
        raise RuntimeError("a framework would hide errors here; run it under `with supervise():`")
    return supervisor or Supervisor()


@contextlib.contextmanager
def supervise() -> Iterator[None]:
    """Is for running a framework in an async function.

    After an error that is not for the model, such as an outage, no further request or tool
    begins, and this raises that error, whether the framework has wrapped it or dropped it.
    """
    supervisor, task = Supervisor(), asyncio.current_task()
    if not task:
        raise RuntimeError("supervise works only in an async function")
    cancels, outer = task.cancelling(), _supervisor.set(supervisor)
    raised: Exception | None = None
    try:
        yield
    except Exception as error:
        raised = error
    finally:
        _supervisor.reset(outer)
    if task.cancelling() > cancels:
        raise asyncio.CancelledError
    if cause := supervisor.halted or supervisor.model_failure or raised:
        raise cause


@contextlib.contextmanager
def tool_branch(call_id: str) -> Iterator[None]:
    """Lets a rerun give each of several equal calls of a tool the result that it had.

    The id comes from a recorded answer. It takes the place of the framework's tasks in the
    branch, since a rerun may start those in another order.
    """
    path, step = here().path, here().step
    around = Branch(path[: path.rfind(step) + len(step)] if step else "")
    outer = branch.set(Branch(around.below(f"#{quote(call_id, safe='')}"), step))
    try:
        yield
    finally:
        branch.reset(outer)


def supervised_tool(
    function: Callable[..., Any],
    refuse: Callable[[Exception], object],
    control_flow: tuple[type[Exception], ...] = (),
    own_results: tuple[type, ...] = (),
) -> Callable[..., Awaitable[Any]]:
    """`refuse` tells the model of an error after which nothing has happened.

    The errors in `control_flow` are the framework's way to steer, and no failure. Results of the
    types in `own_results` mean something to the framework, so no remark is added to them.
    """
    is_async = inspect.iscoroutinefunction(function)
    run = function if is_async else functools.partial(asyncio.to_thread, function)

    @functools.wraps(function)
    async def call(*arguments: object, **named: object) -> Any:
        supervisor = current_supervisor()
        supervisor.raise_if_halted()
        tool_call = ToolCall(supervisor.deeds)
        # Before the first exchange, no model can have asked for the tool.
        asker = tool_call if supervisor.deeds.id else None
        try:
            # A tool may run an agent of its own.
            with _under_way(supervisor), supervise(), working_for(asker):
                result = await run(*arguments, **named)
        except control_flow:
            raise
        except asyncio.CancelledError:
            # After a timeout of its own, the framework would let the model ask again.
            supervisor.halt(Failure(f"the tool {function.__name__} was cut short"))
            raise
        except Exception as error:
            if isinstance(error, Failure | NotAllowed) and _is_for_model(error):
                return refuse(error)
            supervisor.halt(error)
            # The framework may cancel the other tools, which would leave their actions in doubt.
            if supervisor.tool_calls:
                await asyncio.wait(supervisor.tool_calls)
            raise
        if not tool_call.remarks or isinstance(result, own_results):
            return result
        return tool_call.with_remarks(_as_text(result))

    return call


def _as_text(result: object) -> str:
    return result if isinstance(result, str) else to_json(result, serialize_unknown=True).decode()


@contextlib.contextmanager
def _under_way(supervisor: Supervisor) -> Iterator[None]:
    ended: asyncio.Future[None] = asyncio.Future()
    supervisor.tool_calls.add(ended)
    try:
        yield
    finally:
        supervisor.tool_calls.remove(ended)
        ended.set_result(None)

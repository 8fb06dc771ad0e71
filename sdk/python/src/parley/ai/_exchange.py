"""A paid request, as the budgets and the journal know it."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any, NotRequired, TypedDict
from uuid import uuid4

from .._client import LONG_POLL, Problem
from .._run import Run, current
from ._exact import dumps

log = logging.getLogger("parley")


class Usage(TypedDict):
    """What a request has cost. It is zero if the provider refused the request."""

    model: NotRequired[str]
    input_tokens: int
    output_tokens: int


Report = Callable[[Usage], None]


async def exchange(
    name: str,
    work: Callable[[Report], Awaitable[object]],
    *,
    model: str,
    max_tokens: int,
    prompt_bytes: int,
) -> Any:
    """Records work that makes one paid request to a model, or returns what an earlier run got.

    It first asks the budgets, which may ask a person. `work` gives its usage to the function that
    it gets; if it does not, the estimate stands. Several exchanges may share a name.
    """
    used: list[Usage] = []
    if not (run := current.get(None)):
        return await work(used.append)
    estimate = {"model": model, "max_tokens": max_tokens, "prompt_bytes": prompt_bytes}
    opened: dict[str, Any] = {}

    async def paid() -> object:
        cited = {"call_id": run.info.call_id} if run.info.call_id else {}
        opened.update(await post_until_decided(run, "/v1/exchanges", estimate | cited))
        return await work(used.append)

    try:
        return await run.recorded("model", run.key(name), paid)
    finally:
        # The answer is recorded first. A crash between the two then leaves the estimate
        # standing, and costs no second request.
        if used:
            try:
                await run.api.insist(f"/v1/exchanges/{opened['id']}/usage", used[-1])
            except Problem as problem:
                log.warning("the usage of %s was not taken: %s", opened["id"], problem)


async def post_until_decided(
    run: Run,
    path: str,
    body: dict[str, Any],
    decided: Callable[[Any], bool] = lambda _: True,
    key: str = "",
) -> Any:
    """Repeats a request through any outage, and while it is held or undecided.

    The latter counts as a wait for a person. The body's numbers keep their digits.
    """
    run.journal.go_on()
    content, key = dumps(body | run.place).encode(), key or str(uuid4())
    with contextlib.ExitStack() as stack:
        while True:
            try:
                answer = await run.api._by_http("POST", path, content, key, {"wait": LONG_POLL})
                if decided(answer):
                    return answer
            except Problem as problem:
                if problem.temporary:
                    await asyncio.sleep(1)
                    continue
                if problem.code != "held":
                    raise
            stack.close()
            stack.enter_context(run.waiting())
            await asyncio.sleep(0.05)


async def repeatable_step(name: str, work: Callable[[], Awaitable[object]]) -> Any:
    """Is a step whose name several may share. Outside an agent it just does the work."""
    run = current.get(None)
    return await (run.recorded("step", run.key(name), work) if run else work())


def may_pass(status: int) -> bool:
    """Whether a provider that answers with this status is worth asking again."""
    return status in (408, 409, 429) or status >= 500

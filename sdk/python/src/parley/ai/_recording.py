"""A framework's request to a model, as an exchange."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from .._errors import Failure
from .._run import MAX_RECORDED_BYTES
from ._exchange import Report, exchange, may_pass
from ._supervisor import current_supervisor

Part = TypeVar("Part")

# What is reserved for a request that sets no limit: the longest answer of today's large models.
UNLIMITED_TOKENS = 128_000
MODEL_FAILED = "model_failed"


@dataclass
class Request:
    model: str
    max_tokens: int | None
    # They lack the ids and times that differ from run to run. A tool's result has the role "tool".
    messages: list[dict[str, Any]]
    # What else the model reads, such as the schemas of tools.
    schemas: object


@dataclass
class Reply:
    # The framework's own form of the answer.
    whole: object
    answer: str
    input_tokens: int
    output_tokens: int


async def record(request: Request, send: Callable[[], Awaitable[Reply]]) -> Any:
    """Sends a request and records its reply, or finds an earlier run's. Returns `whole` as JSON."""
    supervisor = current_supervisor()
    supervisor.raise_if_halted()
    asked, prompt = _identify(request.messages, supervisor.prompts)
    failure: Failure | None = None
    provider_error: Exception | None = None

    async def work(report: Report) -> object:
        nonlocal failure, provider_error
        try:
            reply = await send()
        except Exception as error:
            provider_error, failure = error, _failure(error, report)
            raise failure from error
        tokens_in, tokens_out = reply.input_tokens, reply.output_tokens
        if tokens_in or tokens_out:
            report({"input_tokens": tokens_in, "output_tokens": tokens_out})
        return {
            "model": request.model,
            "conversation": supervisor.deeds.id or supervisor.fresh_id,
            "prompt": prompt,
            "answer": reply.answer.encode(errors="replace").decode(),
            "input_tokens": tokens_in,
            "output_tokens": tokens_out,
            # As text, the reply keeps the order of its keys and the types of its numbers.
            "reply": _dumps(reply.whole),
        }

    size = len(_dumps([request.messages, request.schemas]))
    limit = request.max_tokens or UNLIMITED_TOKENS
    while not provider_error:
        try:
            kept = await exchange(
                f"ai:{asked[:16]}", work, model=request.model, max_tokens=limit, prompt_bytes=size
            )
        except Exception as error:
            # An earlier run's failure is passed over, since its retry may be next in the journal.
            if isinstance(error, Failure) and error.code == MODEL_FAILED:
                continue
            supervisor.halt(error)
            raise
        supervisor.model_failure = None
        supervisor.deeds.id = supervisor.deeds.id or kept.get("conversation", "")
        return json.loads(kept["reply"])
    supervisor.model_failure = failure
    # The framework knows by the provider's own error whether to try again.
    raise provider_error


async def record_stream(
    request: Request,
    send: Callable[[Callable[[Part], None]], Awaitable[Reply]],
    rest: Callable[[Any, bool], Iterable[Part]],
) -> AsyncIterator[Part]:
    """Is `record` for a stream.

    `send` shows the parts that may go on before the reply is recorded, which must be none that
    makes a tool run. `rest` gives those that follow, or all of them if the reply is replayed.
    """
    shown: asyncio.Queue[Part | None] = asyncio.Queue()
    replayed = True

    async def send_anew() -> Reply:
        nonlocal replayed
        replayed = False
        return await send(shown.put_nowait)

    recording = asyncio.create_task(record(request, send_anew))
    recording.add_done_callback(lambda _: shown.put_nowait(None))
    try:
        while (part := await shown.get()) is not None:
            yield part
        for part in rest(recording.result(), replayed):
            yield part
    finally:
        recording.cancel()


def _failure(error: Exception, report: Report) -> Failure:
    status = getattr(error, "status_code", None)
    retryable = True
    if isinstance(status, int) and status >= 400:
        # The provider has refused the request, which then costs nothing.
        report({"input_tokens": 0, "output_tokens": 0})
        retryable = may_pass(status)
    message = f"the request to the model failed: {error}"
    return Failure(message, code=MODEL_FAILED, retryable=retryable)


def _identify(messages: list[dict[str, Any]], prompts: set[str]) -> tuple[str, object]:
    """Returns what a request is known by, and the part of its prompt that is not on the record.

    It is known by its messages, but not by what tools returned: one that only reads runs again
    in a rerun, and may return something else.
    """
    asked, known = "", 0
    for at, message in enumerate(messages):
        if asked in prompts:
            known = at
        said = "tool" if message["role"] == "tool" else _dumps(message, sort_keys=True)
        asked = hashlib.sha256((asked + said).encode()).hexdigest()
    prompts.add(asked)
    fresh = _dumps(messages[known:], ensure_ascii=False).encode(errors="replace")
    if len(fresh) > MAX_RECORDED_BYTES:
        return asked, {"omitted_bytes": len(fresh)}
    return asked, {"messages": json.loads(fresh)}


def _dumps(value: object, **options: Any) -> str:
    def plain(other: object) -> object:
        return to_jsonable_python(other, bytes_mode="base64", serialize_unknown=True)

    return json.dumps(value, default=plain, separators=(",", ":"), **options)

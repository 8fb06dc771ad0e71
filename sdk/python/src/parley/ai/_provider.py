"""What the providers' modules share: a request, its reply, and what is done about a refusal."""

import asyncio
import contextlib
import email.utils
import importlib
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._errors import Failure
from ._exchange import Report, may_pass
from ._schemas import Inexpressible, Schema

# How long one exchange may wait in all, where its provider asks it to.
MAX_WAIT = 600
SHORTEST_PAUSE = 0.5
# How often a request is repeated where the provider names no time.
UNASKED_RETRIES = 2

# It has role, and any of text, tool_calls, blocks and tool_results.
Message = dict[str, Any]
# It has model, input_tokens, output_tokens, answer and stop, and may have tool_calls and blocks.
Reply = dict[str, Any]
OnText = Callable[[str], Awaitable[None]]


@dataclass
class Request:
    model: str
    system: str
    messages: list[Message]
    max_tokens: int
    # The provider's own fields, and the temperature.
    extra: dict[str, Any]
    # Each has name, description and schema.
    tools: list[dict[str, Any]] = field(default_factory=list)
    schema: Schema | None = None


Send = Callable[[Any, Request, OnText | None], Awaitable[Reply]]


async def load(provider: str) -> Any:
    """Imports a provider's library, in a thread since that takes seconds."""
    try:
        return await asyncio.to_thread(importlib.import_module, provider)
    except ImportError as error:
        raise Failure(
            f"this model needs its library: pip install 'parley-sdk[{provider}]'"
        ) from error


async def complete(
    provider: str, send: Send, request: Request, on_text: OnText | None, report: Report
) -> Reply:
    """Repeats a request only after a refusal, which costs nothing.

    One that broke off may have been paid for. So it has no usage, and is left to the call's next
    attempt, which asks the budgets again.
    """
    try:
        library = await load(provider)
        reply = await _patiently(library, lambda: send(library, request, on_text))
    except _BrokenOff as broken:
        message = f"the model's answer did not come: {broken.__cause__!r}"
        raise Failure(message, retryable=True) from broken.__cause__
    except Failure:
        report({"input_tokens": 0, "output_tokens": 0})
        raise
    tokens_in, tokens_out = reply["input_tokens"], reply["output_tokens"]
    if tokens_in or tokens_out:
        report({"model": reply["model"], "input_tokens": tokens_in, "output_tokens": tokens_out})
    return reply


class _BrokenOff(Exception):
    pass


async def _patiently(library: Any, send: Callable[[], Awaitable[Reply]]) -> Reply:
    waited, retries = 0.0, 0
    while True:
        try:
            return await send()
        except Inexpressible as error:
            message = f"the model's provider cannot take the schema: {error}"
            raise Failure(message, code="model_schema") from error
        except Exception as error:
            # An error in the midst of a stream has the status 200.
            if not isinstance(error, library.APIStatusError) or error.status_code < 400:
                raise _BrokenOff from error
            status, pause = error.status_code, _retry_after(error.response.headers)
            message = f"the model's provider answered {status}: {str(error)[:500]}"
            passes = may_pass(status)
            if not passes or (pause is None and retries == UNASKED_RETRIES):
                raise Failure(message, retryable=passes) from error
        if pause is None:
            pause, retries = SHORTEST_PAUSE * 2**retries, retries + 1
        pause = max(pause, SHORTEST_PAUSE)
        if (waited := waited + pause) > MAX_WAIT:
            wait = f"{waited:.0f} s in all, and the limit is {MAX_WAIT} s"
            message = f"the model's provider asks for too long a wait: {wait}: {message}"
            raise Failure(message, code="model_busy")
        await asyncio.sleep(pause)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    with contextlib.suppress(ValueError):
        return float(value) if float(value) >= 0 else None
    with contextlib.suppress(ValueError):
        return email.utils.parsedate_to_datetime(value).timestamp() - time.time()
    return None

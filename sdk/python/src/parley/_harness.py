"""A task for a coding agent, which the parley command runs."""

import asyncio
import contextlib
import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypedDict, TypeVar

from pydantic import TypeAdapter, ValidationError

from ._branch import here
from ._canon import encode
from ._errors import Failure
from ._numbers import parse_float, validate
from ._output import emit
from ._run import Run

T = TypeVar("T")

# The seconds that the command gets to stop its coding agent, before it is killed.
STOP_GRACE = 10
MAX_LINE_BYTES = 4 << 20


class HarnessOptions(TypedDict, total=False):
    agent: Literal["claude-code", "codex", "opencode"]
    # It is otherwise left to the coding agent. OpenCode needs one, written provider/name.
    model: str
    # The folder to work in, by default this process's.
    dir: str | os.PathLike[str]
    # Those of the gateway, each a server or server.tool. By default all that the agent may use.
    tools: Sequence[str]
    # Further variables. The coding agent's shell can read them, so give no credential.
    env: Mapping[str, str]
    # Starts the coding agent in place of the usual program.
    command: Sequence[str]
    # Requests to the model: 50 by default.
    max_turns: int
    # In and out: 2,000,000 by default.
    max_total_tokens: int
    # Seconds, without those spent waiting for a person: 600 by default.
    timeout: float


@dataclass(frozen=True)
class HarnessResult(Generic[T]):
    """A coding agent's answer, and what it took."""

    answer: T
    turns: int
    input_tokens: int
    output_tokens: int
    session_id: str


async def harness(run: Run, task: str, schema: Any, options: HarnessOptions) -> HarnessResult[Any]:
    if not run.info.call_id:
        raise RuntimeError("a handler of messages has no call to run a coding agent in")
    if unknown := set(options) - set(HarnessOptions.__annotations__):
        raise TypeError(f"harness has no option {min(unknown)!r}")
    shape: TypeAdapter[Any] = TypeAdapter(schema)
    request: dict[str, Any] = {**options, "protocol": 1, "task": task}
    if schema is not str:
        request["schema"] = shape.json_schema()
    if "dir" in request:
        request["dir"] = os.fspath(request["dir"])
    if "timeout" in request:
        request["timeout_ms"] = math.ceil(request.pop("timeout") * 1000)

    async def work() -> object:
        caller = {"url": run.api.url, "token": run.api.token, "call_id": run.info.call_id}
        return await _run_command(run, request | caller | run.place | {"step": here().step})

    stored = await run.recorded("step", run.key("harness", task, request.get("schema")), work)
    try:
        answer = validate(shape, stored["answer"])
    except ValidationError as error:
        message = f"the coding agent's answer does not fit the schema: {error}"
        raise Failure(message, code="harness_answer") from error
    counts = stored["turns"], stored["input_tokens"], stored["output_tokens"]
    return HarnessResult(answer, *counts, stored["session_id"])


async def _run_command(run: Run, request: dict[str, Any]) -> object:
    """Keeps the command's input open for as long as the work is wanted."""
    line, pipe = encode(request) + b"\n", asyncio.subprocess.PIPE
    program = os.environ.get("PARLEY_BIN") or "parley"
    try:
        process = await asyncio.create_subprocess_exec(
            program, "harness", "run", stdin=pipe, stdout=pipe, stderr=pipe, limit=MAX_LINE_BYTES
        )
    except OSError as error:
        message = f"a harness needs the parley command, on PATH or in PARLEY_BIN: {error}"
        raise Failure(message, code="harness_setup") from error
    assert process.stdin and process.stdout
    try:
        process.stdin.write(line)
        last = await _follow(run, process.stdout)
    finally:
        process.stdin.close()
        stderr = await _await_exit(process)
    if "result" in last:
        return last["result"]
    if failure := last.get("error"):
        retryable = failure.get("retryable", False)
        raise Failure(failure["message"], code=failure["code"], retryable=retryable)
    message = f"parley harness run ended without an answer ({process.returncode}): {stderr:.1000}"
    raise Failure(message, code="harness_crashed", retryable=True)


async def _follow(run: Run, lines: asyncio.StreamReader) -> dict[str, Any]:
    """Returns the event that ends the work, or an empty one if none came."""
    with contextlib.ExitStack() as wait:
        while (line := await lines.readline()).endswith(b"\n"):
            event: dict[str, Any] = json.loads(line, parse_float=parse_float)
            if "result" in event or "error" in event:
                return event
            if "waiting" in event:
                wait.close()
            if event.get("waiting"):
                wait.enter_context(run.waiting())
            emit(event.get("output", ""))
    return {}


async def _await_exit(process: asyncio.subprocess.Process) -> str:
    """Returns what the command wrote to its standard error."""
    try:
        async with asyncio.timeout(STOP_GRACE):
            return (await process.communicate())[1].decode(errors="replace")
    except TimeoutError:
        process.kill()
        await process.wait()
        return ""

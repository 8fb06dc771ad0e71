"""The text that a function streams while it runs."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import AsyncIterator
from contextvars import ContextVar, copy_context

from ._client import Client, Problem

log = logging.getLogger("parley")

# How long text waits for more, so that a token is not a write.
JOIN_SECONDS = 0.1
MAX_WRITE_BYTES = 30 << 10
# Just past the server's limit for a call, so that the server is the one that cuts the output
# short, and tells its readers.
MAX_OUTPUT_BYTES = (4 << 20) + 8


class Outlet:
    """Joins what one attempt emits, from any thread, and sends it in the background."""

    def __init__(self, api: Client, call_path: str, attempt: int) -> None:
        self._api, self._path, self._attempt = api, f"{call_path}/output", attempt
        # A task that began in the function's own context would count as one of its branches.
        self._loop, self._outside = asyncio.get_running_loop(), copy_context()
        self._lock = threading.Lock()
        self._pending = bytearray()
        self._room, self._offset = MAX_OUTPUT_BYTES, 0
        self._is_due = False
        self._ending = asyncio.Event()
        self._sender: asyncio.Task[None] | None = None

    def add(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"emit takes a str, not {type(text).__name__}")
        with self._lock:
            data = text[: self._room].encode(errors="replace")[: self._room]
            self._pending += data
            self._room -= len(data)
            if data and not self._is_due:
                self._is_due = True
                self._loop.call_soon_threadsafe(self._start, context=self._outside)

    async def flush(self) -> None:
        """Takes no more, and returns once all that it has taken is stored."""
        with self._lock:
            self._room = 0
        self._ending.set()
        self._start()
        if self._sender:
            await self._sender

    def close(self) -> None:
        """Takes no more, and drops what has not been sent."""
        self._drop()
        if self._sender:
            self._sender.cancel()

    def _drop(self) -> None:
        with self._lock:
            self._room = 0
            self._pending.clear()

    def _start(self) -> None:
        if self._pending and (not self._sender or self._sender.done()):
            self._sender = asyncio.create_task(self._keep_sending())

    async def _keep_sending(self) -> None:
        try:
            while True:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._ending.wait(), JOIN_SECONDS)
                with self._lock:
                    data, self._pending = self._pending, bytearray()
                    if not data:
                        self._is_due = False
                        return
                await self._send(data)
        except Problem as problem:
            log.warning("the rest of %s is left out: %s", self._path, problem)
            self._drop()

    async def _send(self, data: bytearray) -> None:
        # What is ignored is the start of a character, and the next write begins with that.
        while text := data[:MAX_WRITE_BYTES].decode(errors="ignore"):
            write = {"attempt": self._attempt, "offset": self._offset, "text": text}
            if (await self._api.insist(self._path, write)).get("truncated"):
                raise Problem(422, "limit_reached", "the call's output has reached its limit")
            sent = len(text.encode())
            self._offset += sent
            del data[:sent]


_outlet: ContextVar[Outlet] = ContextVar("parley_outlet")


@contextlib.asynccontextmanager
async def emitting(api: Client, call_path: str, attempt: int) -> AsyncIterator[None]:
    """Lets a function emit. Unless it is cancelled, all that it emitted is then stored."""
    outlet = Outlet(api, call_path, attempt)
    outer = _outlet.set(outlet)
    try:
        yield
    except Exception:
        await outlet.flush()
        raise
    else:
        await outlet.flush()
    finally:
        outlet.close()
        _outlet.reset(outer)


def emit(text: str) -> None:
    if not (outlet := _outlet.get(None)):
        raise RuntimeError("this works only inside an agent's function")
    outlet.add(text)

"""A WebSocket for a busy client's frequent requests, which cost far more over HTTP.

Nothing depends on it. A request that it cannot take, or whose answer it loses, goes by HTTP, and
the idempotency key makes that a repeat.
"""

import asyncio
import contextlib
import json
import re
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from ._numbers import parse_float

# A larger body would hold up the other requests.
MAX_COMMAND_BYTES = 32 << 10
# How often an open socket is looked at. It is closed if it has been idle, or silent, for so long.
IDLE_SECONDS = 40
REDIAL_SECONDS = 2
# For a server or a proxy that answers requests, but opens no socket.
REFUSED_SECONDS = 60
# The server goes on waiting for a call that its caller has given up, at the cost of its allowance.
MAX_ABANDONED_WAITS = 64

_KEY = "/v1/memory/(?P<scope>[^/?]+)/keys/(?P<key>[^/?]+)"
_CALL, _ACTION = "/v1/calls/(?P<call_id>[^/?]+)", "/v1/actions/(?P<action_id>[^/?]+)"
_ROUTES = {
    re.compile(route): name
    for route, name in {
        "POST /v1/messages": "send",
        "POST /v1/calls": "call",
        f"POST {_CALL}/steps": "calls.step",
        f"POST {_CALL}/claim": "calls.claim",
        f"POST {_CALL}/result": "calls.result",
        f"POST {_CALL}/notes": "calls.note",
        f"POST {_CALL}/output": "calls.emit",
        "POST /v1/agents/(?P<agent_id>[^/?]+)/inbox/ack": "ack",
        "POST /v1/authorize": "authorize",
        f"POST {_ACTION}/begin": "actions.begin",
        f"POST {_ACTION}/outcome": "actions.outcome",
        f"GET {_KEY}": "memory.get",
        f"PUT {_KEY}": "memory.set",
        f"DELETE {_KEY}": "memory.delete",
    }.items()
}

_decode = json.JSONDecoder(parse_float=parse_float).decode
_encode = json.JSONEncoder(separators=(",", ":")).encode


@dataclass
class Command:
    name: str
    # What the route has in its path.
    about: dict[str, str]
    wait: str

    def frame(self, number: int, content: bytes | None, head: dict[str, object]) -> bytes:
        wait = {"wait": self.wait} if self.wait else {}
        start = _encode({"id": number, "command": self.name, **head, **wait, "body": self.about})
        if content in (None, b"{}"):
            return start.encode()
        # The body's members follow those from the path.
        return f"{start[:-2]}{',' if self.about else ''}".encode() + content[1:] + b"}"


def command_for(method: str, path: str, body: object, query: Mapping[str, str]) -> Command | None:
    """Returns the command that does exactly what a request would, if there is one."""
    request = f"{method} {path}"
    for route, name in _ROUTES.items():
        if found := route.fullmatch(request):
            about = {field: unquote(value) for field, value in found.groupdict().items()}
            # Any other wait is left to HTTP, where the server notices if its caller gives up.
            fits = query.keys() <= ({"wait"} if name == "call" else set())
            if fits and _is_same_as_command(name, {} if body is None else body):
                return Command(name, about, query.get("wait", ""))
    return None


def _is_same_as_command(name: str, body: object) -> bool:
    if not isinstance(body, dict):
        return False
    if name == "ack":
        return body.get("mail_only") is True
    return name != "calls.step" or "result" in body or bool(body.get("error"))


class Socket:
    def __init__(self, url: str, token: str, *, direct: bool, tls: ssl.SSLContext) -> None:
        self._url, self.token = f"ws{url.removeprefix('http')}/v1/connect", token
        self._direct, self._tls = direct, tls if url.startswith("https:") else None
        self._serving: asyncio.Task[None] | None = None
        self._connection: ClientConnection | None = None
        self._waiting: dict[int, asyncio.Future[dict[str, Any] | None]] = {}
        self._sent, self._heard, self._not_before = 0, 0, 0.0
        # The unanswered requests whose callers have given up. If one had no wait, the connection
        # may be dead.
        self._overdue: set[int] = set()
        self._abandoned_waits: set[int] = set()

    def open(self) -> None:
        """Has it opened in the background, unless it is open or has failed just now."""
        if (not self._serving or self._serving.done()) and time.monotonic() >= self._not_before:
            self._serving = asyncio.create_task(self._serve())

    async def close(self) -> None:
        if self._serving and self._is_on_this_loop():
            self._serving.cancel()
            await asyncio.wait([self._serving])

    def _is_on_this_loop(self) -> bool:
        return bool(self._serving and self._serving.get_loop() is asyncio.get_running_loop())

    async def ask(
        self, command: Command, content: bytes | None, head: dict[str, object]
    ) -> dict[str, Any] | None:
        """Returns the server's frame, or None if the request must go by HTTP."""
        connection = self._connection
        if not connection or not self._is_on_this_loop() or self._overdue:
            return None
        if command.wait and len(self._abandoned_waits) >= MAX_ABANDONED_WAITS:
            return None
        number = self._sent = self._sent + 1
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            await connection.send(command.frame(number, content, head), text=True)
            return await self._waiting[number]
        except WebSocketException:
            return None
        except asyncio.CancelledError:
            if self._waiting[number].cancelled() and connection is self._connection:
                (self._abandoned_waits if command.wait else self._overdue).add(number)
            raise
        finally:
            del self._waiting[number]

    async def _serve(self) -> None:
        try:
            connection = await connect(
                self._url,
                additional_headers={"Authorization": f"Bearer {self.token}"},
                proxy=None if self._direct else True,
                ssl=self._tls,
                compression=None,
                max_size=None,
                ping_interval=None,
            )
        except (WebSocketException, OSError, ImportError):  # A SOCKS proxy needs another package.
            self._not_before = time.monotonic() + REFUSED_SECONDS
            return
        self._connection = connection
        watching = asyncio.create_task(self._watch(connection))
        try:
            with contextlib.suppress(WebSocketException):
                async for frame in connection:
                    self._deliver(_decode(str(frame)))
        finally:
            watching.cancel()
            connection.transport.abort()
            self._connection, self._not_before = None, time.monotonic() + REDIAL_SECONDS
            self._overdue, self._abandoned_waits = set(), set()
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_result(None)

    def _deliver(self, frame: dict[str, Any]) -> None:
        self._heard += 1
        number = frame.get("id", 0)
        self._overdue.discard(number)
        self._abandoned_waits.discard(number)
        answer = self._waiting.get(number)
        if answer and not answer.done():
            answer.set_result(frame)

    async def _watch(self, connection: ClientConnection) -> None:
        """Ends a connection that has brought no answer for a while, whether one was due or not."""
        heard = -1
        while heard != self._heard:
            heard = self._heard
            await asyncio.sleep(IDLE_SECONDS)
        connection.transport.abort()

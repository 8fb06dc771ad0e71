"""The REST API, with retries that idempotency keys make safe."""

import asyncio
import contextlib
import copy
import functools
import ipaddress
import json
import os
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from . import api
from ._canon import encode, plain
from ._models import Output
from ._numbers import parse_float
from ._routes import Routes
from ._socket import MAX_COMMAND_BYTES, Command, Socket, command_for

LONG_POLL = "30s"
SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3}

# The call_id or the message_id that a request is made for. Trust goes by it.
cited: ContextVar[dict[str, str]] = ContextVar("parley_cited")
CITING_HEADERS = {"call_id": "Parley-Call", "message_id": "Parley-Message"}

# A repeat of these changes nothing, so they need no idempotency key.
HARMLESS = re.compile(r"/v1/(agents/[^/]+/(heartbeat|inbox/ack)|calls/[^/]+/(steps|claim|output))")

# Loading the certificates takes longer than a request does.
_tls = functools.cache(httpx.create_ssl_context)


class Problem(Exception):
    """A refusal by the server."""

    def __init__(self, status: int, code: str, detail: str, field: str = "") -> None:
        super().__init__(detail)
        self.status, self.code, self.field = status, code, field

    @property
    def temporary(self) -> bool:
        return self.status == 429 or self.status > 501

    @property
    def passing(self) -> bool:
        """Whether it is an outage, or a freeze, which can be lifted."""
        return self.temporary or self.code == "agent_frozen"


class Unreachable(Problem):
    """The server gave no answer."""

    def __init__(self, detail: str) -> None:
        super().__init__(503, "unreachable", detail)


def is_local(url: str) -> bool:
    """Whether a URL is of this machine, and so must not go through a proxy."""
    host = httpx.URL(url).host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def seconds(duration: str) -> float:
    """Reads a duration as the server writes one."""
    return sum(float(n) * SECONDS[unit] for n, unit in re.findall(r"([\d.]+)(ms|h|m|s)", duration))


def _local_token(url: str) -> str:
    if not is_local(url):
        return ""
    if token := os.environ.get("PARLEY_ADMIN_TOKEN"):
        return token
    saved = Path(os.environ.get("PARLEY_DATA") or Path.home() / ".parley") / "admin.token"
    content = saved.read_bytes() if saved.exists() else b""
    # Windows may have saved it with a byte order mark, or as UTF-16.
    return content.decode(json.detect_encoding(content))


class Client:
    """Calls one server with one token: by default PARLEY_URL and PARLEY_TOKEN.

    Like the parley command, it needs neither beside a local server, whose admin token it then
    uses. A request is repeated for `patience` seconds while the server is away or overloaded.
    """

    def __init__(self, url: str = "", token: str = "", *, patience: float = 60) -> None:
        self.url = (url or os.environ.get("PARLEY_URL") or "http://127.0.0.1:7420").rstrip("/")
        self.token = (token or os.environ.get("PARLEY_TOKEN") or _local_token(self.url)).strip()
        self.patience = patience
        self._http: httpx.AsyncClient | None = None
        self._socket: Socket | None = None
        self._owns_socket = True

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._socket and self._owns_socket:
            await self._socket.close()
            self._socket = None
        if self._http:
            await self._http.aclose()
            self._http = None

    @property
    def routes(self) -> Routes:
        """A typed method for each route, such as `routes.get_call(id, wait="30s")`."""
        return Routes(self.request)

    def for_any_loop(self) -> Self:
        """Returns a client that may run on any event loop. On this one's it shares its socket."""
        other = copy.copy(self)
        other._http, other._owns_socket = None, False
        return other

    async def request(
        self, method: str, path: str, body: object = None, *, key: str = "", **query: str
    ) -> Any:
        """Returns the answer of any route, or raises Problem."""
        if method == "GET":
            key = ""
        elif not key and not HARMLESS.fullmatch(path):
            key = secrets.token_hex(16)
        content = None if body is None else encode(body)
        is_small = len(content or b"") <= MAX_COMMAND_BYTES
        command = command_for(method, path, body, query) if is_small else None
        pause, give_up = 0.1, None
        while True:
            try:
                if command and (frame := await self._by_socket(command, content, key)):
                    return frame["body"]
                answer = await self._by_http(method, path, content, key, query)
            except Problem as problem:
                give_up = give_up or time.monotonic() + self.patience
                if not problem.temporary or time.monotonic() + pause > give_up:
                    raise
            else:
                if command:
                    self._open_socket()
                return answer
            await asyncio.sleep(pause)
            pause = min(2 * pause, 2)

    def _open_socket(self) -> None:
        if self._owns_socket:
            direct = is_local(self.url)
            self._socket = self._socket or Socket(self.url, self.token, direct=direct, tls=_tls())
            self._socket.open()

    async def _by_socket(
        self, command: Command, content: bytes | None, key: str
    ) -> dict[str, Any] | None:
        if not self._socket or self._socket.token != self.token:
            return None
        head: dict[str, object] = {"idempotency_key": key, "work": cited.get({})}
        frame = await self._socket.ask(command, content, head)
        if not frame or not (problem := frame.get("problem")):
            return frame
        # Only HTTP can take a wait back, which matters for a call that has yet to be made.
        if problem["code"] == "held" and command.wait:
            return None
        raise Problem(
            problem["status"], problem["code"], problem["detail"], problem.get("field", "")
        )

    async def _by_http(
        self, method: str, path: str, content: bytes | None, key: str, query: dict[str, str]
    ) -> Any:
        headers = {CITING_HEADERS[name]: quote(id, safe="") for name, id in cited.get({}).items()}
        headers["Authorization"] = f"Bearer {self.token}".strip()
        if key:
            headers["Idempotency-Key"] = key
        # Each function that waits holds a connection, so a limit on them could starve the rest.
        self._http = self._http or httpx.AsyncClient(
            timeout=60,
            verify=_tls(),
            limits=httpx.Limits(max_connections=None),
            trust_env=not is_local(self.url),
        )
        try:
            url = httpx.URL(self.url + path).copy_merge_params(query)
            reply = await self._http.request(method, url, content=content, headers=headers)
        except (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError) as error:
            raise Unreachable(f"Parley cannot be reached at {self.url}: {error!r}") from error
        if reply.is_success:
            return reply.json(parse_float=parse_float)
        problem = {"code": "", "detail": f"{path} answered {reply.status_code}", "field": ""}
        # A proxy's error page is not a problem document, even if it is JSON.
        with contextlib.suppress(ValueError, TypeError):
            problem |= reply.json()
        raise Problem(reply.status_code, problem["code"], problem["detail"], problem["field"])

    async def insist(self, path: str, body: object = None, **query: str) -> Any:
        """Posts, and sits out any outage or freeze."""
        body, key = plain(body), "" if HARMLESS.fullmatch(path) else secrets.token_hex(16)
        while True:
            try:
                return await self.request("POST", path, body, key=key, **query)
            except Problem as problem:
                if not problem.passing:
                    raise
            await asyncio.sleep(1)

    async def items(self, path: str, **query: str) -> AsyncIterator[Any]:
        """Yields every item of a list route."""
        while True:
            page = await self.request("GET", path, None, key="", **query)
            for item in page["items"]:
                yield item
            if "next" not in page:
                return
            query["after"] = page["next"]

    async def output(self, call_id: str, after: str = "") -> AsyncIterator[Output]:
        """Yields a call's output as it comes, through any outage, and ends with the outcome."""
        path = f"/v1/calls/{quote(call_id, safe='')}/output"
        while after != "end":
            page = await self.wait(path, lambda page: page["items"], after=after)
            for item in page["items"]:
                yield Output.model_validate(item)
            after = page["cursor"]

    async def output_token(
        self, call_id: str, *, ttl: str = "", with_result: bool = False
    ) -> api.OutputToken:
        """Returns the `token`, `url` and `expires_at` with which a browser can follow a call."""
        return await self.routes.create_output_token(
            call_id, {"ttl": ttl, "with_result": with_result}
        )

    def dead_letters(self, agent: str = "") -> AsyncIterator[api.DeadLetter]:
        """Yields what is parked for an agent, or for any."""
        return self.items("/v1/dead-letters", agent=agent)

    async def retry_dead_letter(self, letter: api.DeadLetter) -> None:
        """Sends one of those to its agent again."""
        await self.routes.retry_dead_letters(letter["agent_id"], {"event": letter["event"]})

    async def discard_dead_letter(self, letter: api.DeadLetter, reason: str = "") -> None:
        """Gives one of those up for good. The reason goes on the record."""
        discard: api.Discard = {"event": letter["event"], "reason": reason}
        await self.routes.discard_dead_letter(letter["agent_id"], discard)

    async def outcome(self, call: api.CallState) -> api.CallState:
        """Returns a call once it has ended."""
        if "ended_at" not in call:
            call = await self.wait(f"/v1/calls/{call['id']}", lambda c: "ended_at" in c)
        return call

    async def wait(self, path: str, final: Callable[[Any], object], **query: str) -> Any:
        """Reads a route until what it gives is final, through any outage."""
        while True:
            try:
                state = await self.request("GET", path, None, key="", wait=LONG_POLL, **query)
                if final(state):
                    return state
            except Problem as problem:
                if not problem.temporary:
                    raise
            await asyncio.sleep(0.1)


def is_unfit(error: Exception) -> bool:
    """Whether a value could not be encoded or was refused, so that sending it again is no use."""
    return not isinstance(error, Problem) or error.status in (400, 413, 422)

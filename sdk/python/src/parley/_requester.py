"""What the generated routes are built on."""

from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import quote


def segment(value: str) -> str:
    """Escapes a value for a path. httpx would resolve a segment of dots."""
    return quote(value, safe="").replace(".", "%2E")


def _spelled(value: object) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


class Requester:
    def __init__(self, request: Callable[..., Awaitable[object]]) -> None:
        self._send = request

    async def _request(
        self, method: str, path: str, body: object, key: str, query: Mapping[str, object]
    ) -> object:
        given = {name: _spelled(value) for name, value in query.items() if value is not None}
        return await self._send(method, path, body, key=key, **given)

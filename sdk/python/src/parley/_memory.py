"""Shared memory."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from ._client import Client, Problem


class Memory:
    """One scope: global, agent, agent:<id>, session:<id> or tree:<call id>."""

    def __init__(self, client: Client, scope: str) -> None:
        self._client, self._path = client, f"/v1/memory/{quote(scope, safe='')}"

    def _key(self, key: str) -> str:
        # httpx would resolve a segment of dots.
        return f"{self._path}/keys/{quote(key, safe='').replace('.', '%2E')}"

    async def entry(self, key: str) -> dict[str, Any] | None:
        """Returns a key's value, version and metadata, if it exists."""
        try:
            found: dict[str, Any] = await self._client.request("GET", self._key(key))
        except Problem as problem:
            if (problem.code, problem.field) != ("not_found", "key"):
                raise
            return None
        return found

    async def get(self, key: str, default: object = None) -> Any:
        found = await self.entry(key)
        return found["value"] if found else default

    async def set(self, key: str, value: object, **options: object) -> int:
        """Returns the new version. The options are embedding, metadata and if_version."""
        written = await self._client.request("PUT", self._key(key), {"value": value} | options)
        return int(written["version"])

    async def delete(self, key: str) -> None:
        await self._client.request("DELETE", self._key(key))

    async def search(self, embedding: Sequence[float], **options: object) -> list[dict[str, Any]]:
        """Returns the nearest entries. The options are limit, min_score, prefix and filter."""
        asked = {"embedding": embedding, **options}
        return list((await self._client.request("POST", f"{self._path}/search", asked))["items"])
